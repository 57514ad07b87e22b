//! Numbers that have been found to stand for the same thing: a union-find.

#[derive(Default)]
pub struct Classes {
    parents: Vec<usize>,
}

impl Classes {
    /// The number that stands for all those joined with `member`.
    pub fn leader(&mut self, mut member: usize) -> usize {
        while let Some(&parent) = self.parents.get(member).filter(|&&parent| parent != member) {
            self.parents[member] = self.parents[parent];
            member = self.parents[member];
        }
        member
    }

    /// Joins two classes under the leader of the first. False if they were one already.
    pub fn join(&mut self, first: usize, second: usize) -> bool {
        let (first, second) = (self.leader(first), self.leader(second));
        self.parents.extend(self.parents.len()..=first.max(second));
        self.parents[second] = first;
        first != second
    }
}
