//! Which work of one thread comes before which of another's.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

/// For each thread, by its number, the last of its epochs that lies in the past.
#[derive(Clone, Debug, Default)]
pub(super) struct Clock(Vec<u64>);

impl Clock {
    pub(super) fn of(&self, thread: u32) -> u64 {
        self.0.get(thread as usize).copied().unwrap_or(0)
    }

    pub(super) fn join(&mut self, other: &Clock) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        self.0.iter_mut().zip(&other.0).for_each(|(own, &other)| *own = other.max(*own));
    }

    fn advance(&mut self, thread: u32) {
        self.0.resize(self.0.len().max(thread as usize + 1), 0);
        self.0[thread as usize] += 1;
    }
}

/// A number is received after it was sent, and room is filled after it was made.
#[derive(Default)]
struct Channel {
    /// How many more numbers fit in room that has never been used.
    unused: u32,
    messages: VecDeque<Clock>,
    room: VecDeque<Clock>,
    closing: Clock,
}

#[derive(Default)]
pub(super) struct Order {
    threads: FxHashMap<u32, Clock>,
    channels: FxHashMap<u32, Channel>,
}

impl Order {
    pub(super) fn clock(&mut self, thread: u32) -> &mut Clock {
        self.threads.entry(thread).or_insert_with(|| {
            let mut clock = Clock::default();
            clock.advance(thread);
            clock
        })
    }

    /// Ends a thread's epoch, and gives all that lies before that.
    pub(super) fn publish(&mut self, thread: u32) -> Clock {
        let past = self.clock(thread).clone();
        self.clock(thread).advance(thread);
        past
    }

    pub(super) fn spawn(&mut self, parent: u32, child: u32) {
        let past = self.publish(parent);
        self.clock(child).join(&past);
    }

    pub(super) fn join(&mut self, thread: u32, ended: u32) {
        let past = self.threads.remove(&ended).unwrap_or_default();
        self.clock(thread).join(&past);
    }

    pub(super) fn open(&mut self, channel: u32, capacity: u32) {
        self.channels.insert(channel, Channel { unused: capacity, ..Channel::default() });
    }

    pub(super) fn send(&mut self, thread: u32, channel: u32) {
        let past = self.publish(thread);
        let channel = self.channels.entry(channel).or_default();
        channel.messages.push_back(past);
        if channel.unused > 0 {
            channel.unused -= 1;
        } else if let Some(room) = channel.room.pop_front() {
            self.clock(thread).join(&room);
        }
    }

    pub(super) fn receive(&mut self, thread: u32, channel: u32) {
        let past = self.publish(thread);
        let channel = self.channels.entry(channel).or_default();
        let message = channel.messages.pop_front().inspect(|_| channel.room.push_back(past));
        let cause = message.unwrap_or_else(|| channel.closing.clone());
        self.clock(thread).join(&cause);
    }

    pub(super) fn close(&mut self, thread: u32, channel: u32) {
        let past = self.publish(thread);
        self.channels.entry(channel).or_default().closing.join(&past);
    }
}
