//! Draws statements from the table.

use fastrand::Rng;
use ptxlint::internals::{
    Access, Allowed, Gate, Kind, Opcode, Operation, Overload, Parameter, Place, Selection, Space,
    Target, Type, Value, Version, bind, slots_of,
};
use strum::IntoEnumIterator;

use crate::frame::Header;

/// Most statements go to these, so that ptxas gets large batches.
const COMMON_HEADERS: &str = "1.4:sm_13 2.3:sm_20 3.2:sm_20 3.2:sm_35 4.0:sm_30 4.2:sm_53 4.3:sm_50 \
    5.0:sm_35 5.0:sm_61 6.3:sm_70 6.5:sm_75 7.0:sm_80 7.8:sm_89 7.8:sm_90 8.0:sm_90a 8.7:sm_90 \
    8.8:sm_100a 9.0:sm_120 9.1:sm_100a 9.1:sm_120a";

/// The last minor version of each major one.
const LAST_MINORS: [u8; 9] = [5, 3, 2, 3, 0, 5, 8, 8, 1];

pub struct Generator {
    pub random: Rng,
    /// Every word of the table.
    pub vocabulary: Vec<&'static str>,
    headers: Vec<Header>,
    versions: Vec<Version>,
}

#[derive(Clone)]
pub struct Statement {
    pub opcode: Opcode,
    pub words: Vec<&'static str>,
    pub operands: Vec<String>,
}

impl Statement {
    pub fn spelling(&self) -> String {
        self.words.iter().fold(self.opcode.to_string(), |text, word| text + "." + word)
    }

    fn text(&self) -> String {
        format!("{} {}", self.spelling(), self.operands.join(", ")).trim_end().to_owned() + ";"
    }
}

pub fn words_of(opcode: Opcode) -> Vec<&'static str> {
    let mut words: Vec<_> =
        slots_of(opcode).into_iter().flatten().flat_map(|(_, words)| words).collect();
    words.sort_unstable();
    words.dedup();
    words
}

impl Generator {
    pub fn new(seed: u64, newest: Version) -> Self {
        let header = |text: &str| {
            let (version, target) = text.split_once(':')?;
            Some(Header { version: version.parse().ok()?, target: target.parse().ok()? })
        };
        let headers = COMMON_HEADERS.split_whitespace().filter_map(header);
        let versions = (1..)
            .zip(LAST_MINORS)
            .flat_map(|(major, last)| (0..=last).map(move |minor| Version(major, minor)));
        Self {
            random: Rng::with_seed(seed),
            vocabulary: Opcode::iter().flat_map(words_of).collect(),
            headers: headers.filter(|header| header.version <= newest).collect(),
            // A kernel's parameter list, which the frame has, came with 1.4.
            versions: versions
                .filter(|version| (Version(1, 4)..=newest).contains(version))
                .collect(),
        }
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    pub fn one_in(&mut self, chances: u8) -> bool {
        self.random.u8(..chances) == 0
    }

    /// A fifth test the gates, a fifth are valid, and the rest are near misses.
    pub fn statements(&mut self, opcode: Opcode, per_form: usize) -> Vec<(Header, String)> {
        let (mut statements, own_words) = (Vec::new(), words_of(opcode));
        for slots in slots_of(opcode) {
            for round in 0..per_form {
                let Some((mut statement, gate)) = (0..50).find_map(|_| self.valid(opcode, &slots))
                else {
                    continue;
                };
                let header =
                    if round % 5 == 0 { self.header_near(&gate) } else { self.header_for(&gate) };
                if round % 5 > 1 {
                    self.mutate(&mut statement, &own_words);
                }
                statements.extend(header.map(|header| (header, statement.text())));
            }
        }
        statements
    }

    fn valid(
        &mut self,
        opcode: Opcode,
        slots: &[(bool, Vec<&'static str>)],
    ) -> Option<(Statement, Gate)> {
        let mut statement = Statement { opcode, words: Vec::new(), operands: Vec::new() };
        for (optional, words) in slots {
            if !optional || self.one_in(3) {
                statement.words.push(self.pick(words));
            }
        }
        let gate = self.fill_operands(&mut statement)?;
        Some((statement, gate))
    }

    /// `None` if no form takes the spelling.
    pub fn fill_operands(&mut self, statement: &mut Statement) -> Option<Gate> {
        let operation = Operation::decode(&statement.spelling());
        let mut overloads = bind(&operation);
        // The frame's texture mode is unified.
        overloads.retain(|overload| !overload.parameters.iter().any(|p| p.contains("sampler")));
        let overload: Overload = self.random.choice(overloads)?;
        statement.operands =
            overload.parameters.iter().map(|p| self.operand(p, &operation)).collect();
        Some(overload.gate())
    }

    fn header_for(&mut self, gate: &Gate) -> Option<Header> {
        let admitted =
            self.headers.iter().filter(|header| gate.admits(header.version, header.target));
        self.random.choice(admitted.copied().collect::<Vec<_>>())
    }

    /// The lowest header that the gate admits, or the one just below it in version or in target.
    fn header_near(&mut self, gate: &Gate) -> Option<Header> {
        let mut target = self.pick(&gate.targets);
        let mut version = gate.version.max(target.first_version()?).max(self.versions[0]);
        match self.random.u8(..3) {
            0 => version = *self.versions.iter().rfind(|older| **older < version)?,
            1 if gate.is_arch_specific() => {
                target = self
                    .random
                    .choice(Target::known().filter(|t| t.sm >= 90).collect::<Vec<_>>())?
            }
            1 => {
                target = Target::known()
                    .take_while(|lower| *lower < target)
                    .filter(|t| t.sm != 21)
                    .last()?
            }
            _ => {}
        }
        let version = version.max(target.first_version()?);
        let is_renamed = target.sm == 101 && version >= Version(9, 0);
        (self.versions.contains(&version) && !is_renamed).then_some(Header { version, target })
    }

    fn operand(&mut self, parameter: &Parameter, operation: &Operation) -> String {
        let mut join = |parts: &[Parameter], separator| {
            parts
                .iter()
                .map(|part| self.operand(part, operation))
                .collect::<Vec<_>>()
                .join(separator)
        };
        match &parameter.kind {
            Kind::Bracketed(parts) => format!("[{}]", join(parts, ", ")),
            Kind::Pair(parts) => join(parts, "|"),
            Kind::Value(value) => self.value(value, parameter.access, operation),
            Kind::Address(pointer) => {
                format!("[{}{}]", self.base(pointer.place), self.pick(&["", "+16"]))
            }
            Kind::Pointer(_) => self.register(Type::U64),
            Kind::Handle(Type::Texref) if !self.one_in(4) => "texture".into(),
            Kind::Handle(Type::Surfref) if !self.one_in(4) => "surface".into(),
            Kind::Handle(_) => self.register(Type::U64),
            Kind::Label => "done".into(),
            Kind::BranchTargets => "targets".into(),
            Kind::Rest => "helper".into(),
        }
    }

    fn base(&mut self, place: Place) -> String {
        match place {
            Place::TensorMemory => self.register(Type::B32),
            Place::Space(Space::Param) => "argument".into(),
            Place::Space(space) if self.one_in(3) => format!("{}_bytes", &space.to_string()[1..]),
            Place::Space(Space::Shared) if self.one_in(2) => self.register(Type::U32),
            _ => self.register(Type::U64),
        }
    }

    fn value(&mut self, value: &Value, access: Access, operation: &Operation) -> String {
        if let Some(lengths) = &value.lengths {
            let lengths: Vec<u32> =
                lengths.clone().filter(|&length| value.takes_length(length)).collect();
            let elements: Vec<_> =
                (0..self.pick(&lengths)).map(|_| self.register(value.ty)).collect();
            return format!("{{{}}}", elements.join(", "));
        }
        let is_read = access == Access::Read;
        if value.constant_only
            || is_read && !value.register_only && value.ty.is_integral() && self.one_in(4)
        {
            return self.integer(&value.allowed).to_string();
        }
        if value.symbol && self.one_in(3) {
            return format!(
                "{}_bytes",
                &operation.space().unwrap_or(Space::Shared).to_string()[1..]
            );
        }
        if value.special && self.one_in(3) {
            return self.pick(crate::mutate::SPECIAL_REGISTERS).into();
        }
        let sign = if value.minus && self.one_in(3) { "-" } else { "" };
        let selector = match value.selection {
            Some(Selection::Part) => self.pick(&["", "", ".b0", ".b3", ".h1"]),
            Some(Selection::Halves) if is_read => self.pick(&["", ".h10", ".h23"]),
            Some(Selection::Halves) => self.pick(&["", ".h1", ".h10"]),
            Some(Selection::Bytes) if is_read => self.pick(&["", ".b3210", ".b0717"]),
            Some(Selection::Bytes) => self.pick(&["", ".b2", ".b310"]),
            None => "",
        };
        format!("{sign}{}{selector}", self.register(value.ty))
    }

    fn integer(&mut self, limits: &[Allowed]) -> i64 {
        let mut numbers = vec![0, 1, 2, 4, 16, 32, 64, 128];
        for limit in limits {
            match limit {
                Allowed::Range(range) => numbers.extend([range.start(), range.end()]),
                Allowed::OneOf(listed) => numbers.extend(listed),
                Allowed::MultipleOf(_) | Allowed::Nonzero | Allowed::PowerOfTwo => {}
            }
        }
        numbers.retain(|&number| limits.iter().all(|limit| limit.admits(number)));
        self.random.choice(numbers).unwrap_or(0)
    }

    fn register(&mut self, ty: Type) -> String {
        let keeps_type =
            ty == Type::Pred || ty.is_declarable() && ty != Type::F16x2 && !self.one_in(8);
        let name = if keeps_type {
            ty.to_string()[1..].to_owned()
        } else {
            format!("b{}", ty.bits().max(8))
        };
        format!("%{name}_{}", self.random.u8(..8))
    }
}
