//! Random structured programs over a few integer registers, and their PTX.

use std::fmt::Write;

use fastrand::Rng;

pub const REGISTERS: usize = 5;
/// Every loop ends after this many trips at the latest.
pub const MOST_TRIPS: u32 = 3;

#[derive(Clone, Copy, Debug)]
pub enum Source {
    Register(usize),
    Literal(i32),
    X,
    Y,
    Lane,
    Block,
    Parameter,
}

#[derive(Clone, Copy, Debug)]
pub struct Test {
    pub relation: &'static str,
    pub sources: [Source; 2],
}

#[derive(Debug)]
pub enum Statement {
    Compute {
        guard: Option<Test>,
        mnemonic: &'static str,
        destination: usize,
        sources: Vec<Source>,
    },
    /// Both tests must hold. The second is reached only if the first does.
    If {
        id: usize,
        test: Test,
        also: Option<Test>,
        then: Vec<Statement>,
        otherwise: Vec<Statement>,
    },
    Loop {
        id: usize,
        body: Vec<Statement>,
    },
    Leave {
        id: usize,
        test: Test,
        to: Exit,
    },
    Store {
        id: usize,
        index: usize,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Break,
    Continue,
    Return,
}

/// Each with its number of sources.
const LINEAR: &[(&str, usize)] =
    &[("mov.u32", 1), ("add.s32", 2), ("sub.s32", 2), ("neg.s32", 1), ("not.b32", 1), ("scale", 2)];
const BITWISE: &[(&str, usize)] = &[
    ("and.b32", 2),
    ("or.b32", 2),
    ("xor.b32", 2),
    ("shl.b32", 2),
    ("shr.u32", 2),
    ("shr.s32", 2),
];
const OTHERS: &[(&str, usize)] = &[
    ("mul.lo.s32", 2),
    ("mad.lo.s32", 3),
    ("mul.hi.u32", 2),
    ("mul.hi.s32", 2),
    ("div.u32", 2),
    ("div.s32", 2),
    ("rem.u32", 2),
    ("rem.s32", 2),
    ("min.s32", 2),
    ("max.u32", 2),
    ("abs.s32", 1),
    ("brev.b32", 1),
    ("popc.b32", 1),
    ("clz.b32", 1),
    ("bfe.u32", 3),
    ("bfe.s32", 3),
    ("bfi.b32", 4),
    ("prmt.b32", 3),
    ("shf.l.wrap.b32", 3),
    ("cvt.s32.s8", 1),
    ("cvt.u32.u16", 1),
    ("wide", 2),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    /// Every operation and branches, on the thread index alone.
    ThreadIndex,
    /// Sums and bit operations on the index in the grid, with no branch.
    GridIndex,
    /// Sums of anything, under branches and in loops.
    Linear,
    /// Everything, with no regard for overflow but that of symbols.
    Control,
}

pub struct Generator {
    rng: Rng,
    family: Family,
    ids: usize,
}

impl Generator {
    pub fn program(seed: u64, family: Family) -> Vec<Statement> {
        let mut generator = Self { rng: Rng::with_seed(seed), family, ids: 0 };
        let mut program: Vec<_> =
            (0..REGISTERS).map(|destination| generator.start(destination)).collect();
        program.extend(generator.block(0, false));
        program.extend((0..REGISTERS).map(|index| Statement::Store { id: generator.id(), index }));
        program
    }

    fn id(&mut self) -> usize {
        self.ids += 1;
        self.ids
    }

    fn start(&mut self, destination: usize) -> Statement {
        let (mnemonic, sources) = match self.family {
            Family::GridIndex => (
                "mad.lo.s32",
                vec![Source::Block, Source::Literal(64 << self.rng.u8(..4)), Source::X],
            ),
            _ => ("mov.u32", vec![self.leaf()]),
        };
        Statement::Compute { guard: None, mnemonic, destination, sources }
    }

    fn leaf(&mut self) -> Source {
        let has_symbols = matches!(self.family, Family::Linear | Family::Control);
        match self.rng.u8(..if has_symbols { 9 } else { 5 }) {
            0 => Source::X,
            1 => Source::Y,
            2 => Source::Lane,
            5 => Source::Block,
            6 => Source::Parameter,
            _ => Source::Literal(
                self.rng.i32(if self.family == Family::GridIndex { 0 } else { -4 }..40),
            ),
        }
    }

    fn source(&mut self) -> Source {
        if self.rng.u8(..3) == 0 {
            self.leaf()
        } else {
            Source::Register(self.rng.usize(..REGISTERS))
        }
    }

    fn test(&mut self) -> Test {
        let relation = self.rng.choice(["eq.s32", "ne.s32", "lt.s32", "ge.s32"]).unwrap();
        Test { relation, sources: [Source::Register(self.rng.usize(..REGISTERS)), self.source()] }
    }

    fn compute(&mut self) -> Statement {
        let tables: &[&[(&str, usize)]] = match self.family {
            Family::ThreadIndex => &[LINEAR, BITWISE, OTHERS, OTHERS],
            Family::GridIndex => &[&LINEAR[..2], BITWISE],
            Family::Linear => &[LINEAR],
            Family::Control => &[LINEAR, LINEAR, &BITWISE[..3], &BITWISE[5..]],
        };
        let table = self.rng.choice(tables).unwrap();
        let &(mnemonic, count) = self.rng.choice(*table).unwrap();
        let mut sources: Vec<Source> = (0..count).map(|_| self.source()).collect();
        let literals = match &mnemonic[..3] {
            "shl" | "shr" | "sca" => {
                Some((1, if self.family == Family::GridIndex { 0..3 } else { 0..6 }))
            }
            "div" | "rem" => Some((1, 1..12)),
            "bfe" => Some((1, 0..34)),
            "bfi" => Some((2, 0..34)),
            "and" | "or." | "xor" if self.family == Family::GridIndex => Some((1, 0..256)),
            _ => None,
        };
        if let Some((first, range)) = literals {
            sources[first..].fill_with(|| Source::Literal(self.rng.i32(range.clone())));
        }
        let guard =
            (self.family != Family::GridIndex && self.rng.u8(..6) == 0).then(|| self.test());
        let mnemonic = if mnemonic == "scale" { "mul.lo.s32" } else { mnemonic };
        Statement::Compute { guard, mnemonic, destination: self.rng.usize(..REGISTERS), sources }
    }

    fn block(&mut self, depth: usize, is_in_loop: bool) -> Vec<Statement> {
        let length = if depth == 0 { self.rng.usize(3..10) } else { self.rng.usize(..4) };
        (0..length).map(|_| self.statement(depth, is_in_loop)).collect()
    }

    fn statement(&mut self, depth: usize, is_in_loop: bool) -> Statement {
        let has_loops = matches!(self.family, Family::Linear | Family::Control);
        match self.rng.u8(..12) {
            _ if self.family == Family::GridIndex => self.compute(),
            0 | 1 if depth < 3 => Statement::If {
                id: self.id(),
                test: self.test(),
                also: (self.rng.u8(..4) == 0).then(|| self.test()),
                then: self.block(depth + 1, is_in_loop),
                otherwise: self.block(depth + 1, is_in_loop),
            },
            2 | 3 if depth < 3 && has_loops => {
                Statement::Loop { id: self.id(), body: self.block(depth + 1, true) }
            }
            4 | 5 if is_in_loop => {
                let to = self
                    .rng
                    .choice([Exit::Break, Exit::Break, Exit::Continue, Exit::Return])
                    .unwrap();
                Statement::Leave { id: self.id(), test: self.test(), to }
            }
            6 => Statement::Store { id: self.id(), index: self.rng.usize(..REGISTERS) },
            _ => self.compute(),
        }
    }
}

/// One instruction to a line. Stores and branches end with `// site ID`.
pub struct Printer {
    text: String,
    /// A store's address is the index as it is, or else its low ten bits.
    is_masked: bool,
    loops: Vec<usize>,
}

impl Printer {
    pub fn print(program: &[Statement], is_masked: bool) -> String {
        let mut printer = Self { text: String::new(), is_masked, loops: Vec::new() };
        printer.block(program);
        printer.text + "END:"
    }

    fn line(&mut self, text: impl std::fmt::Display) {
        writeln!(self.text, "{text}").unwrap();
    }

    fn test(&mut self, Test { relation, sources }: Test) {
        self.line(format_args!("setp.{relation} %p0, {};", operands(&sources)));
    }

    fn block(&mut self, statements: &[Statement]) {
        statements.iter().for_each(|statement| self.statement(statement));
    }

    fn statement(&mut self, statement: &Statement) {
        match statement {
            Statement::Compute { guard, mnemonic, destination, sources } => {
                guard.iter().for_each(|&test| self.test(test));
                let (guard, sources) =
                    (if guard.is_some() { "@%p0" } else { "" }, operands(sources));
                match *mnemonic {
                    "wide" => self.line(format_args!("mul.wide.u32 %d0, {sources}; shr.u64 %d0, %d0, 29; {guard} cvt.u32.u64 %r{destination}, %d0;")),
                    "cvt.s32.s8" | "cvt.u32.u16" => self.line(format_args!("mov.b32 %r9, {sources}; {guard} {mnemonic} %r{destination}, %r9;")),
                    _ => self.line(format_args!("{guard} {mnemonic} %r{destination}, {sources};")),
                }
            }
            Statement::If { id, test, also, then, otherwise } => {
                self.test(*test);
                self.line(format_args!("@!%p0 bra ELSE{id}; // site {id}"));
                if let Some(also) = also {
                    self.test(*also);
                    self.line(format_args!("@!%p0 bra ELSE{id};"));
                }
                self.block(then);
                self.line(format_args!("bra JOIN{id};\nELSE{id}:"));
                self.block(otherwise);
                self.line(format_args!("JOIN{id}:"));
            }
            Statement::Loop { id, body } => {
                let counter = 10 + self.loops.len();
                self.line(format_args!("mov.u32 %r{counter}, 0;\nLOOP{id}:"));
                self.loops.push(*id);
                self.block(body);
                self.loops.pop();
                self.line(format_args!("Continue{id}: add.u32 %r{counter}, %r{counter}, 1;"));
                self.line(format_args!(
                    "setp.lt.u32 %p0, %r{counter}, {MOST_TRIPS};\n@%p0 bra LOOP{id};\nBreak{id}:"
                ));
            }
            Statement::Leave { id, test, to } => {
                self.test(*test);
                let label = if *to == Exit::Return {
                    "END".to_owned()
                } else {
                    format!("{to:?}{}", self.loops.last().unwrap())
                };
                // The extra instruction keeps the two sides of the branch apart.
                self.line(format_args!("@%p0 bra {label}; // site {id}\nmov.u32 %r9, 0;"));
            }
            Statement::Store { id, index } => {
                self.line(if self.is_masked {
                    format!("and.b32 %r9, %r{index}, 1023;")
                } else {
                    format!("mov.b32 %r9, %r{index};")
                });
                self.line("mad.wide.s32 %a, %r9, 4, %data; mad.lo.s32 %r9, %r9, 4, %tile;");
                self.line(format_args!(
                    "st.global.u32 [%a], 0; st.shared.u32 [%r9], 0; // site {id}"
                ));
            }
        }
    }
}

fn operands(sources: &[Source]) -> String {
    let text = |source: &Source| match *source {
        Source::Register(number) => format!("%r{number}"),
        Source::Literal(number) => number.to_string(),
        Source::X => "%x".to_owned(),
        Source::Y => "%y".to_owned(),
        Source::Lane => "%lane".to_owned(),
        Source::Block => "%block".to_owned(),
        Source::Parameter => "%n".to_owned(),
    };
    sources.iter().map(text).collect::<Vec<_>>().join(", ")
}
