//! Refilling a thread's buffer on the heap, and stopping all threads to collect.

use std::sync::PoisonError;
use std::sync::atomic::Ordering::Relaxed;

use super::{Shared, Thread};
use crate::heap::{Census, Collection, Extent, Heap};
use crate::runtime::{lock, read};
use crate::scheduler::{State, Status};
use crate::segment::Segment;
use crate::{Cause, Engine};

const FULL: Cause = Cause::OutOfMemory("a new object: the heap is full");

impl<E: Engine> Thread<E> {
    /// Gives the context a cleared buffer of at least `size` bytes.
    pub(super) fn refill(&mut self, size: u64) -> Result<(), Cause> {
        self.safepoint()?;
        self.check_time()?;
        let mut done = None;
        loop {
            let runtime = &self.shared.runtime;
            let mut guard = lock(&runtime.heap);
            let (heap, mut allocator) = (guard.as_mut().ok_or(FULL)?, lock(&runtime.allocator));
            let is_due = done.is_none() && heap.is_due(size);
            let is_hopeless = done == Some(Extent::Major) && heap.is_nearly_full(&allocator);
            let granted =
                heap.take_granted(self.number, size).map(|buffer| (buffer.clone(), buffer.end - buffer.start));
            let taken =
                granted.or_else(|| if is_due || is_hopeless { None } else { heap.take_buffer(size, &mut allocator) });
            let extent = match done {
                None if is_due || heap.is_mostly_young() => heap.next_extent(),
                _ => Extent::Major,
            };
            drop((allocator, guard));
            match taken {
                Some((buffer, soiled)) => {
                    (self.context.heap_top, self.context.heap_limit) = (buffer.start, buffer.end);
                    return runtime.memory().fill(buffer.start as u32, 0, soiled as u32);
                }
                None if done == Some(Extent::Major) => return Err(FULL),
                None => done = self.collect(extent)?.or(done),
            }
        }
    }

    /// Collects, unless another thread is about to. Then this one waits for that, and gives nothing.
    pub(super) fn collect(&mut self, extent: Extent) -> Result<Option<Extent>, Cause> {
        let shared = self.shared.clone();
        let mut state = lock(&shared.scheduler.state);
        if state.collector.is_some() {
            drop(state);
            return self.give_way().map(|()| None);
        }
        state.collector = Some(self.number);
        shared.scheduler.attention.store(true, Relaxed);
        let alarm = state.record(self.number).alarm.clone();
        let others_run =
            |state: &mut State<_>| state.threads.values().filter(|record| record.status == Status::Running).count() > 1;
        let mut state = alarm.wait_while(state, others_run).unwrap_or_else(PoisonError::into_inner);

        self.deposit(&mut state);
        let outcome =
            lock(&shared.runtime.heap).as_mut().map_or(Ok(()), |heap| shared.collect(&mut state, heap, extent));
        (state.collector, state.collections) = (None, state.collections + 1);
        self.withdraw(&mut state);
        shared.scheduler.attention.store(state.failure.is_some(), Relaxed);
        state.alert_ready();
        outcome.map(|()| Some(extent))
    }
}

impl<E: Engine> Shared<E> {
    /// Collects, with every thread's segments in its record.
    fn collect(&self, state: &mut State<E::Stack>, heap: &mut Heap, extent: Extent) -> Result<(), Cause> {
        let (memory, descriptors) = (self.runtime.memory(), read(&self.runtime.program().descriptors));
        let mut collection = Collection::start(heap, extent, memory, &descriptors)?;
        let mut listed = lock(&self.coroutines.listed);
        // A coroutine that has not run since the last collection holds no young reference.
        let candidates: Vec<u32> = match extent {
            Extent::Minor => listed.clone(),
            Extent::Major => (0..self.coroutines.slots.count() as u32).collect(),
        };
        let (roots, reached) = self.mark(state, heap, &mut collection, &candidates)?;
        self.sweep_coroutines(&collection, &candidates);

        let end = collection.plan();
        if let Some(observer) = self.runtime.program().observer() {
            let forward = |address| collection.survives(address).then(|| collection.forward_inner(address));
            observer.moved(collection.range(), &forward);
        }
        let forward = &mut |reference| collection.forward(reference);
        heap.handles.roots(forward);
        state.roots(forward);
        for segment in state.threads.values_mut().flat_map(|record| &mut record.parked) {
            segment.roots(&self.engine, forward);
        }
        listed.clear();
        for &number in &candidates {
            let slot = &self.coroutines.slots[number as usize];
            slot.object.store(forward(slot.object.load(Relaxed)), Relaxed);
            slot.is_listed.store(false, Relaxed);
        }
        let mut stack_bytes = 0;
        for number in reached {
            self.with_suspended(number, &mut |segment| {
                stack_bytes += (self.engine.bytes(&segment.stack) + segment.data.bytes()) as u64;
                segment.roots(&self.engine, forward);
                // Others can store into its local objects while it is suspended.
                if segment.saved.local_objects as u32 != 0
                    && !self.coroutines.slots[number as usize].is_listed.swap(true, Relaxed)
                {
                    listed.push(number);
                }
            });
        }
        collection.slide(heap)?;
        let busy = state.threads.iter().filter(|(_, record)| !matches!(record.status, Status::Waiting(_)));
        let busy: Vec<u32> = busy.map(|(&thread, _)| thread).collect();
        let census = Census { roots, coroutines: self.coroutines.count(), stack_bytes, threads: busy.len() };
        let allocator = &mut lock(&self.runtime.allocator);
        heap.collected(extent, end, census, memory, allocator);
        heap.grant(&busy, allocator);
        Ok(())
    }

    /// Marks all that can be reached. Gives the number of frames and local objects, and the
    /// coroutines whose stacks were among the roots.
    fn mark(
        &self,
        state: &mut State<E::Stack>,
        heap: &mut Heap,
        collection: &mut Collection,
        candidates: &[u32],
    ) -> Result<(usize, Vec<u32>), Cause> {
        let mut roots = Ok(0);
        let mut add_segment = |collection: &mut Collection, segment: &mut Segment<E::Stack>| {
            let frames = segment.roots(&self.engine, &mut |reference| collection.add_root(reference));
            let locals = collection.add_local_objects(segment.saved.local_objects as u32, segment.data.bytes() / 8);
            roots = std::mem::replace(&mut roots, Ok(0)).and_then(|sum| Ok(sum + frames + locals?));
        };
        heap.handles.roots(&mut |reference| collection.add_root(reference));
        state.roots(&mut |reference| collection.add_root(reference));
        for segment in state.threads.values_mut().flat_map(|record| &mut record.parked) {
            add_segment(collection, segment);
        }
        let object_of = |&number: &u32| self.coroutines.slots[number as usize].object.load(Relaxed);
        let old: Vec<u32> = candidates.iter().map(object_of).filter(|&object| !collection.covers(object)).collect();
        collection.coroutines.extend(old);

        let mut reached = Vec::new();
        loop {
            collection.trace()?;
            let Some(object) = collection.coroutines.pop() else { return Ok((roots?, reached)) };
            if object != 0
                && let Ok(Some((number, _))) = self.coroutines.find(self.runtime.memory(), object)
            {
                self.with_suspended(number, &mut |segment| add_segment(collection, segment));
                reached.push(number);
            }
        }
    }

    fn with_suspended(&self, number: u32, visit: &mut dyn FnMut(&mut Segment<E::Stack>)) {
        let slot = &self.coroutines.slots[number as usize];
        if let Some(mut coroutine) = slot.suspended.take(&self.runtime) {
            coroutine.with_inner(visit);
            slot.suspended.put(coroutine);
        }
    }

    /// Frees the coroutines that nothing can resume. Their clean-ups do not run. One that was suspended along with
    /// them keeps its slot for as long as its object lives, so that its status does not show a collection.
    fn sweep_coroutines(&self, collection: &Collection, candidates: &[u32]) {
        for &number in candidates {
            let slot = &self.coroutines.slots[number as usize];
            if !collection.survives(slot.object.load(Relaxed)) {
                self.coroutines.finish(self.runtime.memory(), number);
                let Some(mut coroutine) = slot.suspended.take(&self.runtime) else { continue };
                coroutine.with_inner(&mut |segment| segment.data.release(0, &self.runtime.allocator));
            }
        }
    }
}
