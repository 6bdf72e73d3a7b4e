//! Many short lists in two allocations.

use std::marker::PhantomData;
use std::ops::Index;

use cranelift_entity::EntityRef;

/// One list per key, fixed once built.
#[derive(Debug)]
pub struct Lists<K, T> {
    starts: Vec<u32>,
    items: Vec<T>,
    key: PhantomData<K>,
}

impl<K: EntityRef, T: Copy> Lists<K, T> {
    /// Groups `pairs` by key, and keeps their order within each list.
    pub fn group(key_count: usize, pairs: impl DoubleEndedIterator<Item = (K, T)> + Clone) -> Self {
        let mut starts = vec![0; key_count + 1];
        pairs.clone().for_each(|(key, _)| starts[key.index()] += 1);
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        let mut items =
            pairs.clone().next().map_or_else(Vec::new, |(_, any)| vec![any; total as usize]);
        for (key, item) in pairs.rev() {
            let start = &mut starts[key.index()];
            *start -= 1;
            items[*start as usize] = item;
        }
        Self { starts, items, key: PhantomData }
    }

    /// In the order of their keys.
    pub fn iter(&self) -> impl Iterator<Item = &[T]> {
        self.starts.windows(2).map(|ends| &self.items[ends[0] as usize..ends[1] as usize])
    }
}

impl<K: EntityRef, T> Index<K> for Lists<K, T> {
    type Output = [T];

    #[inline]
    fn index(&self, key: K) -> &[T] {
        let end = self.starts[key.index() + 1] as usize;
        &self.items[self.starts[key.index()] as usize..end]
    }
}
