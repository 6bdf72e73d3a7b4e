//! The table is text that is read at run time, so these tests read all of it.

use ptxlint::internals::{Opcode, Operation, bind, slots_of};
use strum::IntoEnumIterator;

#[test]
fn every_form_takes_some_spelling() {
    let mut random = fastrand::Rng::with_seed(1);
    for opcode in Opcode::iter() {
        for slots in slots_of(opcode) {
            let mut spell = || {
                let words = slots.iter().filter_map(|(optional, words)| {
                    let is_there = !optional || random.bool();
                    is_there.then(|| format!(".{}", words[random.usize(..words.len())]))
                });
                format!("{opcode}{}", words.collect::<String>())
            };
            let valid = (0..300).filter(|_| !bind(&Operation::decode(&spell())).is_empty());
            assert!(valid.take(20).count() > 0, "nothing fits {opcode} {slots:?}");
        }
    }
}
