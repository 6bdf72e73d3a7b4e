//! Turns a valid statement into a near miss, which may or may not be valid.

use crate::generate::{Generator, Statement};

pub const SPECIAL_REGISTERS: &[&str] = &[
    "%tid.x",
    "%ntid.y",
    "%ctaid.z",
    "%nctaid.x",
    "%laneid",
    "%warpid",
    "%nwarpid",
    "%smid",
    "%nsmid",
    "%gridid",
    "%lanemask_lt",
    "%clock",
    "%clock_hi",
    "%clock64",
    "%pm3",
    "%pm4",
    "%pm1_64",
    "%envreg7",
    "%globaltimer",
    "%globaltimer_lo",
    "%total_smem_size",
    "%dynamic_smem_size",
    "%aggr_smem_size",
    "%clusterid.x",
    "%cluster_ctarank",
    "%is_explicit_cluster",
    "%current_graph_exec",
    "%reserved_smem_offset_begin",
    "%tid",
];

/// What may take the place of one element of a vector, or of an address's base.
const SCALARS: &[&str] = &[
    "%pred_1",
    "%b8_1",
    "%b16_1",
    "%u16_1",
    "%f16_1",
    "%b32_1",
    "%u32_1",
    "%s32_1",
    "%f32_1",
    "%b64_1",
    "%u64_1",
    "%f64_1",
    "1",
    "0f3F800000",
    "0d4000000000000000",
    "_",
    "%tid.x",
    "global_bytes",
    "shared_bytes",
];

const OTHER_OPERANDS: &[&str] = &[
    "0",
    "-1",
    "33",
    "256",
    "!%pred_1",
    "-%s32_1",
    "%u32_1+4",
    "%u32_1.b1",
    "%u32_1.h2",
    "%quad.x",
    "%pair",
    "%quad",
    "{%b32_1}",
    "{%b32_1, %b32_2}",
    "{%b32_1, %b32_2, %b32_3, %b32_4}",
    "[%u64_1]",
    "[global_bytes]",
    "[const_bytes]",
    "[local_bytes]",
    "[argument]",
    "[16]",
    "shared_bytes[4]",
    "global_bytes+4",
    "texture",
    "[surface]",
    "done",
    "%pred_1|%pred_2",
    "%b32_1|%pred_2",
];

impl Generator {
    pub fn mutate(&mut self, statement: &mut Statement, own_words: &[&'static str]) {
        if statement.operands.is_empty() || self.one_in(2) {
            self.mutate_words(&mut statement.words, own_words);
            // If the new spelling is valid, it may want other operands.
            if self.one_in(2) {
                self.fill_operands(statement);
            }
        } else {
            self.mutate_operands(&mut statement.operands);
        }
    }

    fn mutate_words(&mut self, words: &mut Vec<&'static str>, own_words: &[&'static str]) {
        let any_word = self.vocabulary[self.random.usize(..self.vocabulary.len())];
        let own_word = self.random.choice(own_words).copied().unwrap_or(any_word);
        if words.is_empty() {
            return words.push(any_word);
        }
        let (at, other) = (self.random.usize(..words.len()), self.random.usize(..words.len()));
        match self.random.u8(..12) {
            0 | 1 => _ = words.remove(at),
            2 => words.swap(at, other),
            3 => words.insert(at, words[at]),
            4..=6 => words[at] = own_word,
            7 => words[at] = any_word,
            8 | 9 => words.insert(at + 1, own_word),
            _ => words.insert(at + 1, any_word),
        }
    }

    fn mutate_operands(&mut self, operands: &mut Vec<String>) {
        let at = self.random.usize(..operands.len());
        match self.random.u8(..10) {
            0 => _ = operands.remove(at),
            1 => operands.push(operands[at].clone()),
            2 | 3 => operands[at] = self.pick(OTHER_OPERANDS).into(),
            4 => operands[at] = self.pick(SCALARS).into(),
            _ => operands[at] = self.replace_a_register(&operands[at]),
        }
    }

    /// Reaches into braces and brackets.
    fn replace_a_register(&mut self, operand: &str) -> String {
        let starts: Vec<usize> = operand.match_indices('%').map(|(start, _)| start).collect();
        let replacement = self.pick(SCALARS);
        let Some(start) = self.random.choice(starts) else { return replacement.into() };
        let length = operand[start..].find([',', '}', ']', '|']).unwrap_or(operand.len() - start);
        format!("{}{replacement}{}", &operand[..start], &operand[start + length..])
    }
}
