//! The Tree (HIR and LIR) front end of Rootstock.
