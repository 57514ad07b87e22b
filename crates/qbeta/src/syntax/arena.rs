//! Handles on the nodes of an [`Ast`].
//!
//! Neither a handle nor a list borrows the tree, so a pass may load another module while it walks one.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

use super::Ast;

/// A kind of node that an [`Ast`] stores.
pub trait Node: Copy {
    /// All nodes of this kind.
    fn all(ast: &Ast) -> &Vec<Self>;
    /// The same, to change.
    fn all_mut(ast: &mut Ast) -> &mut Vec<Self>;
}

/// Names one node. The ids of a kind are dense, so they can index side tables.
pub struct Id<T>(u32, PhantomData<T>);

impl<T> Id<T> {
    /// The node's place among those of its kind.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl<T> Clone for Id<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Id<T> {}

impl<T> PartialEq for Id<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for Id<T> {}

impl<T> Hash for Id<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl<T> fmt::Debug for Id<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{}", self.0)
    }
}

/// A run of nodes. `ast[list]` is a slice of them; iterating the list gives their ids.
#[derive(Clone, Copy, Debug)]
pub struct List<T> {
    start: u32,
    end: u32,
    nodes: PhantomData<T>,
}

impl<T> List<T> {
    /// No nodes.
    pub const EMPTY: List<T> = List { start: 0, end: 0, nodes: PhantomData };

    /// The number of nodes.
    pub fn len(self) -> usize {
        (self.end - self.start) as usize
    }

    /// Whether there are none.
    pub fn is_empty(self) -> bool {
        self.start == self.end
    }

    /// The node at `index`, counted from 0.
    pub fn get(self, index: usize) -> Option<Id<T>> {
        self.into_iter().nth(index)
    }
}

impl<T> IntoIterator for List<T> {
    type Item = Id<T>;
    type IntoIter = std::iter::Map<std::ops::Range<u32>, fn(u32) -> Id<T>>;

    fn into_iter(self) -> Self::IntoIter {
        (self.start..self.end).map(|index| Id(index, PhantomData))
    }
}

impl Ast {
    /// Stores a node.
    pub fn add<T: Node>(&mut self, node: T) -> Id<T> {
        Id(self.add_all([node]).start, PhantomData)
    }

    /// Stores a run of nodes.
    pub fn add_all<T: Node>(&mut self, nodes: impl IntoIterator<Item = T>) -> List<T> {
        let all = T::all_mut(self);
        let start = all.len() as u32;
        all.extend(nodes);
        List { start, end: all.len() as u32, nodes: PhantomData }
    }

    /// Every node of a kind that has been stored so far.
    pub fn every<T: Node>(&self) -> List<T> {
        List { start: 0, end: T::all(self).len() as u32, nodes: PhantomData }
    }
}

impl<T: Node> Index<Id<T>> for Ast {
    type Output = T;

    fn index(&self, id: Id<T>) -> &T {
        &T::all(self)[id.index()]
    }
}

impl<T: Node> IndexMut<Id<T>> for Ast {
    fn index_mut(&mut self, id: Id<T>) -> &mut T {
        &mut T::all_mut(self)[id.index()]
    }
}

impl<T: Node> Index<List<T>> for Ast {
    type Output = [T];

    fn index(&self, list: List<T>) -> &[T] {
        &T::all(self)[list.start as usize..list.end as usize]
    }
}
