//! The functions of the [standard module](rootstock_machine::standard).

use rootstock_machine::limits::MAX_ALIGNMENT;
use rootstock_machine::standard::Standard;

use super::Thread;
use crate::heap::Extent;
use crate::runtime::lock;
use crate::{Cause, Engine, Stop, float_text};

/// How many bytes of guest memory are copied out at a time.
const PIECE: usize = 256;

const SEEDED_PROCESSORS: u32 = 4;

impl<E: Engine> Thread<E> {
    pub(super) fn call_standard(&mut self, function: Standard) -> Result<(), Stop> {
        let runtime = &self.shared.runtime;
        match function {
            Standard::Write => self.write_bytes()?,
            Standard::WriteString => self.write_string()?,
            Standard::WriteByte => {
                let (stream, byte): (i32, u32) = self.arguments();
                self.print(stream, &[byte as u8])?;
            }
            Standard::WriteInt => {
                let (stream, number): (i32, i64) = self.arguments();
                self.print(stream, itoa::Buffer::new().format(number).as_bytes())?;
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
            Standard::Read => {
                let (address, length): (u32, u32) = self.arguments();
                let count = self.take_input(length, |this, bytes| {
                    this.shared.runtime.memory().write(address, bytes).map(|()| bytes.len() as u32)
                })?;
                self.answer(count?);
            }
            Standard::ReadByte => {
                let byte = self.take_input(1, |_, bytes| bytes.first().map_or(-1, |&byte| i32::from(byte)))?;
                self.answer(byte);
            }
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
            Standard::Log => self.answer(f64::ln(self.arguments())),
            Standard::CubeRoot => self.answer(f64::cbrt(self.arguments())),
            Standard::Fail => {
                let (address, length): (u32, u32) = self.arguments();
                return Err(Stop::error(String::from_utf8_lossy(&runtime.memory().bytes(address, length.min(4096))?)));
            }
        }
        Ok(())
    }

    fn write_bytes(&mut self) -> Result<(), Cause> {
        let (stream, address, length): (i32, u32, u32) = self.arguments();
        if u64::from(address) + u64::from(length) > self.context.memory_size {
            return Err(self.shared.runtime.memory().out_of_bounds(address));
        }
        let mut piece = [0; PIECE];
        for done in (0..length).step_by(PIECE) {
            let piece = &mut piece[..PIECE.min((length - done) as usize)];
            self.shared.runtime.memory().read(address + done, piece)?;
            self.print(stream, piece)?;
        }
        self.note_bulk(length)
    }

    fn write_string(&mut self) -> Result<(), Cause> {
        let (stream, start, stride): (i32, u32, u32) = self.arguments();
        if !matches!(stride, 1 | 4) {
            return Err(Cause::Error(format!("write_string: a character takes 1 or 4 bytes, not {stride}")));
        }
        let (mut piece, mut filled, mut address) = ([0; PIECE], 0, start);
        loop {
            let memory = self.shared.runtime.memory();
            match if stride == 1 { memory.view().load(address, 1) } else { memory.view().load(address, 4) } {
                Some(0) => break self.print(stream, &piece[..filled])?,
                Some(character) => piece[filled] = character as u8,
                None => return Err(memory.out_of_bounds(address)),
            }
            (filled, address) = (filled + 1, address.wrapping_add(stride));
            if filled == PIECE {
                self.print(stream, &piece)?;
                filled = 0;
            }
        }
        self.note_bulk(address.wrapping_sub(start))
    }

    fn take_input<T>(&mut self, most: u32, receive: impl FnOnce(&Self, &[u8]) -> T) -> Result<T, Cause> {
        loop {
            let runtime = &self.shared.runtime;
            let waits_apart = runtime.has_spawned() && runtime.seed.is_none();
            let input = if waits_apart { runtime.input.try_lock().ok() } else { Some(lock(&runtime.input)) };
            let is_drained = input.as_ref().is_none_or(|input| input.is_drained());
            if is_drained {
                // A prompt must be seen before its answer is awaited.
                self.flush()?;
                self.check_time()?;
            }
            if let Some(mut input) = input.filter(|_| !is_drained || !waits_apart) {
                return input.take(most as usize, |bytes| receive(self, bytes));
            }
            self.await_input()?;
        }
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
