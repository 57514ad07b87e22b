//! The functions of the [standard module](rootstock_machine::standard).

use std::fmt::NumBuffer;

use rootstock_machine::limits::MAX_ALIGNMENT;
use rootstock_machine::standard::Standard;

use super::Thread;
use crate::heap::Extent;
use crate::runtime::lock;
use crate::{Cause, Engine, Stop, float_text};

const SEEDED_PROCESSORS: u32 = 4;

impl<E: Engine> Thread<E> {
    /// The functions that a program calls for each byte or word that it prints stay clear of the others' large frame.
    #[inline(always)]
    pub(super) fn call_standard(&mut self, function: Standard) -> Result<(), Stop> {
        match function {
            Standard::WriteByte => self.write_byte(),
            Standard::WriteString => self.write_string(),
            _ => self.call_any_standard(function),
        }
    }

    #[inline(never)]
    fn call_any_standard(&mut self, function: Standard) -> Result<(), Stop> {
        let runtime = &self.shared.runtime;
        match function {
            Standard::Write => self.write_bytes()?,
            Standard::WriteString => self.write_string()?,
            Standard::WriteByte => self.write_byte()?,
            Standard::WriteInt => {
                let (stream, number): (i32, i64) = self.arguments();
                self.print(stream, number.format_into(&mut NumBuffer::new()).as_bytes())?;
            }
            Standard::WriteFloat => {
                let (stream, number): (i32, f64) = self.arguments();
                self.print(stream, format!("{number:?}").as_bytes())?;
            }
            Standard::FormatFloat => {
                let (address, number, digits): (u32, f64, i32) = self.arguments();
                let text = float_text::general(number, digits.clamp(1, 17) as usize);
                runtime.memory().write(address, text.as_bytes())?;
                self.answer(text.len() as u32);
            }
            Standard::Flush => self.flush()?,
            Standard::Read => self.read_bytes()?,
            Standard::ReadByte => self.read_byte()?,
            Standard::ReadFile => self.read_file()?,
            Standard::Alloc => {
                let (size, alignment): (u32, u32) = self.arguments();
                if !alignment.is_power_of_two() || alignment > MAX_ALIGNMENT {
                    return Err(Stop::error(format!(
                        "alloc: alignment {alignment} is not a power of two up to {MAX_ALIGNMENT}"
                    )));
                }
                let address = lock(&runtime.allocator).allocate(size, alignment);
                self.answer(address.unwrap_or(0));
            }
            Standard::Free => {
                let address: u32 = self.arguments();
                if address != 0 && lock(&runtime.allocator).free(address).is_none() {
                    return Err(Stop::error(format!("free: address {address} is not a block in use")));
                }
            }
            Standard::ClaimMemory => {
                let rest = lock(&runtime.allocator).take_rest();
                self.answer((rest.start, rest.end - rest.start));
            }
            Standard::ArgumentCount => self.answer(runtime.arguments.len() as u32),
            Standard::Argument => {
                let (index, address, capacity): (i32, u32, u32) = self.arguments();
                let argument = runtime.arguments.get(index as usize);
                let argument =
                    argument.ok_or_else(|| Stop::error(format!("argument: there is no argument {index}")))?;
                self.deliver(&argument.clone(), address, capacity)?;
            }
            Standard::Exit => return Err(Stop::Exit(self.arguments())),
            Standard::TrapMessage => {
                let (address, capacity) = self.arguments();
                self.deliver(&self.caught.clone().into_bytes(), address, capacity)?;
            }
            Standard::Collect => {
                while self.collect(Extent::Major)?.is_none() {}
                self.check_time()?;
            }
            Standard::Sleep => self.sleep(self.arguments())?,
            Standard::Clock => self.answer(self.clock()),
            Standard::ThreadNumber => self.answer(self.number),
            Standard::Processors => {
                let real = || std::thread::available_parallelism().map_or(1, |count| count.get() as u32);
                self.answer(runtime.seed.map_or_else(real, |_| SEEDED_PROCESSORS));
            }
            Standard::Lock => self.lock_mutex(self.arguments())?,
            Standard::Unlock => self.unlock_mutex(self.arguments())?,
            Standard::Channel => {
                let channel = self.new_channel(self.arguments())?;
                self.answer(channel);
            }
            Standard::Send => {
                let (channel, number) = self.arguments();
                self.send(channel, number)?;
            }
            Standard::Receive => {
                let number = self.receive(self.arguments())?;
                self.answer((number.unwrap_or(0), u32::from(number.is_some())));
            }
            Standard::Close => self.close(self.arguments())?,
            Standard::FormatFixed => {
                let (address, number, decimals): (u32, f64, i32) = self.arguments();
                let text = format!("{number:.*}", decimals.clamp(0, 17) as usize).to_lowercase();
                runtime.memory().write(address, text.as_bytes())?;
                self.answer(text.len() as u32);
            }
            Standard::Log => self.answer(libm::log(self.arguments())),
            Standard::CubeRoot => self.answer(libm::cbrt(self.arguments())),
            Standard::Fail => {
                let (address, length): (u32, u32) = self.arguments();
                return Err(Stop::error(String::from_utf8_lossy(&runtime.memory().bytes(address, length.min(4096))?)));
            }
        }
        Ok(())
    }

    /// Puts as much of `bytes` at `address` as fits, and answers with their whole length.
    fn deliver(&mut self, bytes: &[u8], address: u32, capacity: u32) -> Result<(), Cause> {
        self.shared.runtime.memory().write(address, &bytes[..bytes.len().min(capacity as usize)])?;
        self.answer(bytes.len() as u32);
        Ok(())
    }

    fn read_file(&mut self) -> Result<(), Cause> {
        let runtime = &self.shared.runtime;
        if !runtime.file_access {
            return Err(Cause::Error("read_file: this program has not been granted access to files".into()));
        }
        let (path, length) = self.arguments();
        let path = String::from_utf8(runtime.memory().bytes(path, length)?).ok();
        let fits = |path: &String| {
            std::fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() < runtime.memory().size())
        };
        let block = path.filter(fits).and_then(|path| std::fs::read(path).ok()).and_then(|contents| {
            let size = u32::try_from(contents.len()).ok()?;
            let address = lock(&runtime.allocator).allocate(size, 1)?;
            runtime.memory().write(address, &contents).ok().map(|()| (address, size))
        });
        self.answer(block.unwrap_or((0, 0)));
        self.check_time()
    }
}
