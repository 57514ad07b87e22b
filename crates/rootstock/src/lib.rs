//! Embed the Rootstock virtual machine.
