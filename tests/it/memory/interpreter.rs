//! Runs a random program one thread at a time, and shares no code with the analysis.

use std::collections::BTreeMap;

use super::programs::{Exit, MOST_TRIPS, REGISTERS, Source, Statement, Test};

#[derive(Clone, Copy, Debug)]
pub struct Launch {
    pub shape: [u32; 2],
    pub block: i32,
    pub parameter: i32,
}

/// Threads run a site together if they are of one warp, and on the same trip of each loop.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Visit {
    pub site: usize,
    pub warp: u32,
    pub trips: Vec<u32>,
}

/// For each visit, every lane's index at a store, or its outcome at a branch.
pub type Trace = BTreeMap<Visit, Vec<i32>>;

pub fn run(program: &[Statement], launch: Launch) -> Trace {
    let mut trace = Trace::new();
    for number in 0..launch.shape[0] * launch.shape[1] {
        Thread { launch, number, registers: [0; REGISTERS], trips: Vec::new(), trace: &mut trace }
            .block(program);
    }
    trace
}

struct Thread<'a> {
    launch: Launch,
    number: u32,
    registers: [i32; REGISTERS],
    trips: Vec<u32>,
    trace: &'a mut Trace,
}

impl Thread<'_> {
    fn read(&self, source: Source) -> i32 {
        match source {
            Source::Register(number) => self.registers[number],
            Source::Literal(number) => number,
            Source::X => (self.number % self.launch.shape[0]) as i32,
            Source::Y => (self.number / self.launch.shape[0]) as i32,
            Source::Lane => (self.number % 32) as i32,
            Source::Block => self.launch.block,
            Source::Parameter => self.launch.parameter,
        }
    }

    fn holds(&self, test: Test) -> bool {
        let [a, b] = test.sources.map(|source| self.read(source));
        match test.relation {
            "eq.s32" => a == b,
            "ne.s32" => a != b,
            "lt.s32" => a < b,
            _ => a >= b,
        }
    }

    fn record(&mut self, site: usize, value: i32) {
        let visit = Visit { site, warp: self.number / 32, trips: self.trips.clone() };
        self.trace.entry(visit).or_default().push(value);
    }

    fn branch(&mut self, site: usize, test: Test) -> bool {
        let holds = self.holds(test);
        self.record(site, holds.into());
        holds
    }

    fn block(&mut self, statements: &[Statement]) -> Option<Exit> {
        statements.iter().find_map(|statement| self.statement(statement))
    }

    fn statement(&mut self, statement: &Statement) -> Option<Exit> {
        match statement {
            Statement::Compute { guard, mnemonic, destination, sources } => {
                if guard.is_none_or(|test| self.holds(test)) {
                    let sources = std::array::from_fn(|n| {
                        sources.get(n).map_or(0, |&source| self.read(source))
                    });
                    self.registers[*destination] = compute(mnemonic, sources);
                }
            }
            Statement::If { id, test, also, then, otherwise } => {
                let holds = self.branch(*id, *test) && also.is_none_or(|also| self.holds(also));
                return self.block(if holds { then } else { otherwise });
            }
            Statement::Loop { body, .. } => {
                for trip in 0..MOST_TRIPS {
                    self.trips.push(trip);
                    let exit = self.block(body);
                    self.trips.pop();
                    match exit {
                        Some(Exit::Break) => break,
                        Some(Exit::Return) => return exit,
                        Some(Exit::Continue) | None => {}
                    }
                }
            }
            Statement::Leave { id, test, to } => return self.branch(*id, *test).then_some(*to),
            Statement::Store { id, index } => self.record(*id, self.registers[*index]),
        }
        None
    }
}

fn compute(mnemonic: &str, [a, b, c, d]: [i32; 4]) -> i32 {
    let (ua, ub) = (a as u32, b as u32);
    let bit = |value: i32, position: i32| value >> position & 1;
    let from_bits =
        |of: &dyn Fn(i32) -> i32| (0..32).fold(0, |all, position| all | of(position) << position);
    let extract = |sign| from_bits(&|n| if n < c && b + n < 32 { bit(a, b + n) } else { sign });
    match mnemonic {
        "mov.u32" => a,
        "add.s32" => a.wrapping_add(b),
        "sub.s32" => a.wrapping_sub(b),
        "neg.s32" => a.wrapping_neg(),
        "not.b32" => !a,
        "and.b32" => a & b,
        "or.b32" => a | b,
        "xor.b32" => a ^ b,
        "shl.b32" => a << b,
        "shr.u32" => (ua >> b) as i32,
        "shr.s32" => a >> b,
        "mul.lo.s32" => a.wrapping_mul(b),
        "mad.lo.s32" => a.wrapping_mul(b).wrapping_add(c),
        "mul.hi.u32" => ((u64::from(ua) * u64::from(ub)) >> 32) as i32,
        "mul.hi.s32" => ((i64::from(a) * i64::from(b)) >> 32) as i32,
        "wide" => ((u64::from(ua) * u64::from(ub)) >> 29) as i32,
        "div.u32" => (ua / ub) as i32,
        "div.s32" => a / b,
        "rem.u32" => (ua % ub) as i32,
        "rem.s32" => a % b,
        "min.s32" => a.min(b),
        "max.u32" => ua.max(ub) as i32,
        "abs.s32" => a.wrapping_abs(),
        "brev.b32" => from_bits(&|n| bit(a, 31 - n)),
        "popc.b32" => (0..32).map(|n| bit(a, n)).sum(),
        "clz.b32" => (0..32).rev().take_while(|&n| bit(a, n) == 0).count() as i32,
        "bfe.u32" => extract(0),
        "bfe.s32" => extract(if c == 0 { 0 } else { bit(a, (b + c - 1).min(31)) }),
        "bfi.b32" => {
            from_bits(&|n| if (c..c + d).contains(&n) { bit(a, n - c) } else { bit(b, n) })
        }
        "prmt.b32" => from_bits(&|n| {
            let selector = c >> (n / 8 * 4);
            bit(
                if selector & 4 == 0 { a } else { b },
                (selector & 3) * 8 + if selector & 8 == 0 { n % 8 } else { 7 },
            )
        }),
        "shf.l.wrap.b32" => from_bits(&|n| {
            if n >= c & 31 { bit(b, n - (c & 31)) } else { bit(a, 32 + n - (c & 31)) }
        }),
        "cvt.s32.s8" => (a as i8).into(),
        "cvt.u32.u16" => (a as u16).into(),
        _ => unreachable!("{mnemonic}"),
    }
}
