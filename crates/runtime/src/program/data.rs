//! Placing a module's static data and descriptors in guest memory.

use std::sync::{Arc, Mutex, PoisonError};

use rootstock_machine::{Data, Layout, Linkage, Module, Op, Shape, Verified};
use rootstock_source::{Diagnostic, Span};

use super::load::{Refusal, missing, refuse};
use super::{Export, Placed, Program, Tables};
use crate::Memory;
use crate::coroutines::OBJECT_BYTES;
use crate::heap::{Descriptor, Descriptors};
use crate::memory::Allocator;
use crate::runtime::{lock, read};

/// A descriptor's ancestors in its own module, and last itself.
fn own_lineage(module: &Module, index: usize) -> Vec<usize> {
    let parent = |&child: &usize| Some(module.data[child].layout.as_ref()?.parent?.index());
    let mut lineage: Vec<usize> = std::iter::successors(Some(index), parent).collect();
    lineage.reverse();
    lineage
}

/// The addresses of a descriptor's ancestors and itself, unless it extends an import that is none.
fn lineage(module: &Module, index: usize, addresses: &[u32], known: &Descriptors) -> Option<Vec<u32>> {
    let own = own_lineage(module, index);
    let mut lineage = match module.data[own[0]].symbol.linkage {
        Linkage::Import => known.by_address.get(&addresses[own[0]])?.lineage.clone(),
        _ => vec![addresses[own[0]]],
    };
    lineage.extend(own[1..].iter().map(|&index| addresses[index]));
    Some(lineage)
}

impl Program {
    /// The address of each item of data. Those that the module defines lie together, in order.
    pub(super) fn place_data(
        &self,
        tables: &Tables,
        module: &Verified,
        memory: &Memory,
        allocator: &Mutex<Allocator>,
    ) -> Result<Vec<u32>, Refusal> {
        let import = |data: &Data| match (data.symbol.linkage, tables.exports.get(&data.symbol.name)) {
            (Linkage::Import, Some(&Export::Data(address))) => Ok(address),
            (Linkage::Import, _) => Err(missing(tables, module, &data.symbol, "data")),
            _ => Ok(0),
        };
        let mut addresses = module.data.iter().map(import).collect::<Result<Vec<u32>, _>>()?;
        let known = read(&self.descriptors);
        let (mut size, mut alignment, mut offsets) = (0_u64, 1, Vec::new());
        for (index, data) in module.data.iter().enumerate().filter(|(_, data)| data.symbol.linkage != Linkage::Import) {
            let mut own_alignment = data.alignment;
            if data.layout.is_some() {
                let lineage = lineage(module, index, &addresses, &known);
                let lineage = lineage.ok_or_else(|| refuse(&data.symbol, "extends what is no descriptor"))?;
                size += u64::from(Descriptor::ancestor_offset(lineage.len() - 1).unsigned_abs());
                own_alignment = own_alignment.max(4);
            }
            let offset = size.next_multiple_of(own_alignment.into());
            (size, alignment) = (offset + u64::from(data.size), alignment.max(own_alignment));
            offsets.push((index, offset as u32));
        }
        // The descriptor of coroutines is just an empty lineage.
        let coroutines = (module.uses(Op::Coroutine) && known.of_coroutines == 0).then(|| {
            size += 5;
            size as u32 - 1
        });
        drop(known);

        let start = if offsets.is_empty() && size == 0 {
            Some(0)
        } else {
            lock(allocator).take_static(size, alignment, memory)
        };
        let start = start.ok_or_else(|| {
            let message = format!("out of memory: {size} bytes of static data do not fit in {} bytes", memory.size());
            Diagnostic::error(Span::NONE, message)
        })?;
        offsets.into_iter().for_each(|(index, offset)| addresses[index] = start.wrapping_add(offset));
        if let Some(offset) = coroutines {
            let layout = Layout { fixed: Shape { size: OBJECT_BYTES, references: Vec::new() }, ..Layout::default() };
            let mut known = self.descriptors.write().unwrap_or_else(PoisonError::into_inner);
            known.of_coroutines = start + offset;
            known.by_address.insert(start + offset, Arc::new(Descriptor { layout, lineage: vec![start + offset] }));
        }
        Ok(addresses)
    }

    pub(super) fn initialize_data(&self, placed: &Placed, memory: &Memory) {
        let (module, view) = (&placed.module, memory.view());
        let mut known = self.descriptors.write().unwrap_or_else(PoisonError::into_inner);
        for (index, (data, &address)) in module.data.iter().zip(&placed.data).enumerate() {
            if data.symbol.linkage == Linkage::Import || memory.write(address, &data.bytes).is_err() {
                continue;
            }
            for &(offset, value) in &data.relocations {
                view.store(address + offset, 4, placed.word(value));
            }
            known.static_roots.extend(data.references.iter().map(|offset| address + offset));
            if let Some(layout) = &data.layout
                && let Some(lineage) = lineage(module, index, &placed.data, &known)
            {
                view.store(address.wrapping_add_signed(Descriptor::COUNT_OFFSET), 4, lineage.len() as u64);
                for (generation, &ancestor) in lineage.iter().enumerate() {
                    view.store(
                        address.wrapping_add_signed(Descriptor::ancestor_offset(generation)),
                        4,
                        ancestor.into(),
                    );
                }
                known.by_address.insert(address, Arc::new(Descriptor { layout: (**layout).clone(), lineage }));
            }
        }
    }
}
