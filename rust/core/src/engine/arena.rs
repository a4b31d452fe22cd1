//! Values addressed by small integers, in pages that go back to the allocator once empty.

use std::ops::{Index, IndexMut};

use slab::Slab;

const PAGE: usize = 256;

pub(crate) struct Arena<T> {
    pages: Vec<Slab<T>>,
    /// The pages that are not full.
    open: Vec<usize>,
    /// The page that emptied last. It keeps its memory, so that one value coming and going does not allocate.
    spare: usize,
    len: usize,
}

impl<T> Arena<T> {
    pub(crate) const fn new() -> Self {
        Self { pages: Vec::new(), open: Vec::new(), spare: 0, len: 0 }
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// Stores `value`. No index exceeds the greatest `len` so far, rounded up to a whole page.
    pub(crate) fn insert(&mut self, value: T) -> u32 {
        if self.open.is_empty() {
            self.open.push(self.pages.len());
            self.pages.push(Slab::new());
        }
        let number = self.open[self.open.len() - 1];
        let page = &mut self.pages[number];
        let index = number * PAGE + page.insert(value);
        if page.len() == PAGE {
            self.open.pop();
        }
        self.len += 1;
        index as u32
    }

    pub(crate) fn remove(&mut self, index: u32) -> Option<T> {
        let number = index as usize / PAGE;
        let page = self.pages.get_mut(number)?;
        let value = page.try_remove(index as usize % PAGE)?;
        self.len -= 1;
        if page.len() == PAGE - 1 {
            self.open.push(number);
        } else if page.is_empty() && number != self.spare {
            let previous = &mut self.pages[std::mem::replace(&mut self.spare, number)];
            if previous.is_empty() {
                *previous = Slab::new();
            }
        }
        Some(value)
    }

    pub(crate) fn get(&self, index: u32) -> Option<&T> {
        self.pages.get(index as usize / PAGE)?.get(index as usize % PAGE)
    }
}

impl<T> Index<u32> for Arena<T> {
    type Output = T;

    fn index(&self, index: u32) -> &T {
        &self.pages[index as usize / PAGE][index as usize % PAGE]
    }
}

impl<T> IndexMut<u32> for Arena<T> {
    fn index_mut(&mut self, index: u32) -> &mut T {
        &mut self.pages[index as usize / PAGE][index as usize % PAGE]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_survivor_holds_one_page_and_indices_are_reused() {
        let mut arena = Arena::new();
        let indices: Vec<u32> = (0..10 * PAGE).map(|n| arena.insert(n)).collect();
        let (survivor, rest) = indices.split_last().unwrap();
        for &index in rest.iter().rev() {
            assert_eq!(arena.remove(index), Some(index as usize));
            assert_eq!(arena.remove(index), None);
        }
        assert_eq!(arena[*survivor], 10 * PAGE - 1);
        assert_eq!(arena.pages.iter().filter(|page| page.capacity() > 0).count(), 2, "the survivor's and the spare");
        assert!((1..10 * PAGE).all(|n| (arena.insert(n) as usize) < 10 * PAGE));
    }
}
