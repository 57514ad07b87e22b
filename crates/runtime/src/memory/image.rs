//! A copy of the pages of guest memory that are in use.

use std::collections::BTreeMap;
use std::io::{Read, Seek, SeekFrom};
use std::sync::Arc;

use super::{Mapping, Memory};

/// In an entry of the system's page map: the page is in memory, or in swap.
const IN_USE: u64 = 3 << 62;

/// The pages that are not all zero, by their address. Images share the pages that they agree on.
pub(crate) struct Image(BTreeMap<u32, Arc<[u8]>>);

/// The address and the size of each page that has been touched. Only Linux tells.
fn touched(memory: &Memory) -> Option<impl Iterator<Item = (u32, usize)>> {
    let (page, size) = (Mapping::page_size() as u64, memory.size());
    let mut entries = vec![0; size.div_ceil(page) as usize * size_of::<u64>()];
    // Under an emulator the map may be of other addresses, and then lacks this page.
    memory.view().store(0, 1, memory.view().load(0, 1)?)?;
    let mut map = std::fs::File::open("/proc/self/pagemap").ok()?;
    map.seek(SeekFrom::Start(memory.base() as u64 / page * size_of::<u64>() as u64)).ok()?;
    map.read_exact(&mut entries).ok()?;
    let numbered = entries.as_chunks().0.iter().zip(0..).filter(|&(&entry, _)| u64::from_ne_bytes(entry) & IN_USE != 0);
    let starts: Vec<u64> = numbered.map(|(_, number)| number * page).collect();
    (starts.first() == Some(&0)).then_some(())?;
    Some(starts.into_iter().map(move |start| (start as u32, page.min(size - start) as usize)))
}

impl Image {
    pub(crate) fn of(memory: &Memory, earlier: Option<&Image>) -> Option<Image> {
        let (mut pages, mut buffer) = (BTreeMap::new(), vec![0; Mapping::page_size()]);
        let zeros = buffer.clone();
        for (address, size) in touched(memory)? {
            let bytes = &mut buffer[..size];
            memory.read(address, bytes).ok()?;
            if *bytes != zeros[..size] {
                let same = earlier.and_then(|image| image.0.get(&address)).filter(|page| ***page == *bytes);
                pages.insert(address, same.cloned().unwrap_or_else(|| (*bytes).into()));
            }
        }
        Some(Image(pages))
    }

    pub(crate) fn restore(&self, memory: &Memory) -> Option<()> {
        for (address, size) in touched(memory)?.filter(|(address, _)| !self.0.contains_key(address)) {
            memory.fill(address, 0, size as u32).ok()?;
        }
        self.0.iter().try_for_each(|(&address, page)| memory.write(address, page).ok())
    }

    /// Its share of the host's memory.
    pub(crate) fn bytes(&self) -> usize {
        self.0.values().map(|page| page.len() / Arc::strong_count(page)).sum()
    }
}
