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

#[test]
fn every_opcode_has_forms_and_a_summary() {
    for opcode in Opcode::iter() {
        assert!(!slots_of(opcode).is_empty() && !opcode.summary().is_empty(), "{opcode}");
    }
}

#[test]
fn forms_know_which_operands_they_write() {
    let cases = [
        ("add.f32", 0b1, 0),
        ("st.global.u32", 0, 0),
        ("atom.global.add.u32", 0b1, 0),
        ("bar.sync", 0, 0),
        ("bar.red.popc.u32", 0b1, 0),
        ("nanosleep.u32", 0, 0),
        ("wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16", 0b1, 0b1),
    ];
    for (spelling, written, updated) in cases {
        let overload = &bind(&Operation::decode(spelling))[0];
        assert_eq!((overload.written, overload.updated), (written, updated), "{spelling}");
    }
}
