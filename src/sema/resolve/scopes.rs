//! The names in scope.
//!
//! `%r<N>` is one entry, whatever N is: its members come to exist when they are first used.

use cranelift_entity::PrimaryMap;
use cranelift_entity::packed_option::PackedOption;
use rustc_hash::FxHashMap;

use super::recent::{Packed, Recent, RecentNames};
use crate::sema::{FuncId, LabelId, RegId, Register, VarId, Variable};
use crate::span::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Entity {
    Register(RegId),
    Variable(VarId),
    Function(FuncId),
    Label(LabelId),
    /// A register at module scope, which each function gets a copy of: an index into `families`.
    ModuleRegister(u32),
    /// Its declaration has an error, so its uses draw none.
    Faulty,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Binding {
    pub entity: Entity,
    pub span: Span,
    depth: u32,
}

/// What the members of `name<N>` are copies of.
#[derive(Clone, Debug)]
pub(super) enum Template {
    Register(Register),
    Variable(Box<Variable>),
    Faulty,
}

#[derive(Debug)]
pub(super) struct Family {
    pub template: Template,
    pub span: Span,
    pub count: u32,
    depth: u32,
    /// The family of the same name in an outer scope.
    outer: Option<u32>,
    /// Where its members start in `slots`, unless it is too large for that.
    first_slot: Option<u32>,
    /// Some single name hides a member, so a lookup must ask for single names too.
    is_partly_hidden: bool,
}

pub(super) enum Found {
    Entity(Entity),
    /// A member that does not exist yet.
    NewMember {
        family: u32,
        number: u32,
    },
}

enum Undo<'a> {
    Single(&'a str, Option<Binding>),
    Family(&'a str, Option<u32>),
}

#[derive(Default)]
pub(super) struct Scopes<'a> {
    singles: FxHashMap<&'a str, Binding>,
    family_names: FxHashMap<&'a str, u32>,
    /// The `initial` of every family so far. Labels end in numbers too, but start otherwise.
    family_initials: u64,
    pub families: Vec<Family>,
    /// For the duplicate check: the lowest single `nameN`, by name and the start of its scope.
    lowest_numbered: FxHashMap<(&'a str, u32), (u32, Span)>,
    /// The registers of the current function, by family and number.
    slots: Vec<PackedOption<RegId>>,
    spare_slots: u32,
    scattered_registers: FxHashMap<(u32, u32), RegId>,
    member_variables: FxHashMap<(u32, u32), VarId>,
    /// For each open scope: its offset in the text, and the length of `undo` when it opened.
    open: Vec<(u32, usize)>,
    undo: Vec<Undo<'a>>,
    recent: RecentNames,
}

/// `%r12` is member 12 of `%r`. As in ptxas, the number wraps and may have leading zeros.
#[inline]
pub(super) fn split_number(name: &str) -> Option<(&str, u32)> {
    let stem = name.bytes().rposition(|byte| !byte.is_ascii_digit())? + 1;
    let digits = &name.as_bytes()[stem..];
    let number = digits
        .iter()
        .fold(0u32, |number, digit| number.wrapping_mul(10).wrapping_add(u32::from(digit - b'0')));
    (!digits.is_empty()).then(|| (&name[..stem], number))
}

/// One bit for a name's first character.
fn initial(name: &str) -> u64 {
    1 << (name.bytes().next().unwrap_or(0) % 61)
}

impl<'a> Scopes<'a> {
    pub fn depth(&self) -> u32 {
        self.open.len() as u32
    }

    /// Where the innermost scope starts.
    pub fn start(&self) -> u32 {
        self.open.last().map_or(0, |&(start, _)| start)
    }

    /// A function cannot use more registers than it has bytes, which bounds the room for slots.
    pub fn open_function(&mut self, function: Span) {
        self.slots.clear();
        self.scattered_registers.clear();
        self.spare_slots = function.end - function.start;
        self.open(function.start);
    }

    pub fn open(&mut self, start: u32) {
        self.open.push((start, self.undo.len()));
    }

    pub fn close(&mut self) {
        let Some((_, length)) = self.open.pop() else { return };
        for undo in self.undo.drain(length..).rev() {
            match undo {
                Undo::Single(name, Some(outer)) => drop(self.singles.insert(name, outer)),
                Undo::Single(name, None) => drop(self.singles.remove(name)),
                Undo::Family(name, outer) => {
                    self.recent.clear();
                    match outer {
                        Some(outer) => self.family_names.insert(name, outer),
                        None => self.family_names.remove(name),
                    };
                }
            }
        }
    }

    /// The single name that the innermost scope declares.
    pub fn in_this_scope(&self, name: &str) -> Option<Binding> {
        self.singles.get(name).copied().filter(|binding| binding.depth == self.depth())
    }

    /// Fails with the place of the declaration that has the name already, which stays.
    pub fn declare(&mut self, name: &'a str, span: Span, entity: Entity) -> Result<(), Span> {
        if let Some(earlier) = self.in_this_scope(name) {
            return Err(earlier.span);
        }
        let depth = self.depth();
        // ptxas lets a label take the name of a member.
        let is_label = matches!(entity, Entity::Label(_));
        if let Some((index, _)) = self.as_member(name) {
            let family = &mut self.families[index as usize];
            if family.depth == depth && !is_label {
                return Err(family.span);
            }
            family.is_partly_hidden = true;
            self.recent.clear();
        }
        if !is_label && let Some((stem, number)) = split_number(name) {
            let lowest = self.lowest_numbered.entry((stem, self.start())).or_insert((number, span));
            *lowest = (number, span).min(*lowest);
        }
        let outer = self.singles.insert(name, Binding { entity, span, depth });
        self.undo.push(Undo::Single(name, outer));
        Ok(())
    }

    /// Functions are known to the rest of the module, wherever they are declared.
    pub fn declare_function(&mut self, name: &'a str, span: Span, function: FuncId) {
        self.singles.entry(name).or_insert(Binding {
            entity: Entity::Function(function),
            span,
            depth: 0,
        });
    }

    pub fn declare_family(
        &mut self,
        name: &'a str,
        span: Span,
        count: u32,
        template: Template,
    ) -> Result<(), Span> {
        let outer = self.family_names.get(name).copied();
        if let Some(earlier) = outer
            .map(|outer| &self.families[outer as usize])
            .filter(|family| family.depth == self.depth())
        {
            return Err(earlier.span);
        }
        let index = self.add_family(span, count, template);
        self.families[index as usize].outer = outer;
        self.family_names.insert(name, index);
        self.family_initials |= initial(name);
        self.recent.clear();
        self.undo.push(Undo::Family(name, outer));
        match self.lowest_numbered.get(&(name, self.start())) {
            Some(&(number, earlier)) if number < count => Err(earlier),
            _ => Ok(()),
        }
    }

    pub fn add_family(&mut self, span: Span, count: u32, template: Template) -> u32 {
        let has_slots = self.depth() > 0
            && count <= self.spare_slots
            && matches!(template, Template::Register(_));
        let first_slot = has_slots.then_some(self.slots.len() as u32);
        if has_slots {
            self.spare_slots -= count;
            self.slots.resize(self.slots.len() + count as usize, None.into());
        }
        let depth = self.depth();
        self.families.push(Family {
            template,
            span,
            count,
            depth,
            outer: None,
            first_slot,
            is_partly_hidden: false,
        });
        self.families.len() as u32 - 1
    }

    /// The innermost family of this name, whatever its size.
    pub fn family_named(&self, name: &str) -> Option<&Family> {
        self.family_names.get(name).map(|&index| &self.families[index as usize])
    }

    /// The family that has a member of this name, and its number there.
    #[inline]
    fn as_member(&self, name: &str) -> Option<(u32, u32)> {
        if self.family_initials & initial(name) == 0 {
            return None;
        }
        let (stem, number) = split_number(name)?;
        let mut index = *self.family_names.get(stem)?;
        while number >= self.families[index as usize].count {
            index = self.families[index as usize].outer?;
        }
        Some((index, number))
    }

    /// A short cut for the members of `%r<N>`, which make up most of a file. It adds one that is new to
    /// `registers`. `None` says nothing: ask `find`.
    #[inline(always)]
    pub fn register(
        &mut self,
        text: &str,
        name: Span,
        registers: &mut PrimaryMap<RegId, Register>,
    ) -> Option<RegId> {
        let name = Packed::new(text, name)?;
        if let Some(reg) = self.recent.register(name) {
            return Some(reg);
        }
        let (Recent { family, first_slot, .. }, number) = self.recent.family(name)?;
        let slot = &mut self.slots[(first_slot + number) as usize];
        let reg = match (slot.expand(), &self.families[family as usize].template) {
            (Some(reg), _) => reg,
            (None, Template::Register(template)) => {
                registers.push(Register { number: Some(number), ..*template })
            }
            (None, _) => return None,
        };
        *slot = reg.into();
        self.recent.insert_register(name, reg);
        Some(reg)
    }

    /// Lets `register` know the family that `name` belongs to.
    pub fn note_use(&mut self, text: &str, name: Span) {
        if let Some(packed) = Packed::new(text, name)
            && let Some(&family) =
                split_number(name.text(text)).and_then(|(stem, _)| self.family_names.get(stem))
            && let Family { count, first_slot: Some(first_slot), is_partly_hidden: false, .. } =
                self.families[family as usize]
        {
            self.recent.insert_family(packed, Recent { family, count, first_slot });
        }
    }

    pub fn find(&self, name: &str) -> Option<Found> {
        let member = self.as_member(name);
        let family = member.map(|(index, _)| &self.families[index as usize]);
        if family.is_none_or(|family| family.is_partly_hidden)
            && let Some(single) = self.singles.get(name)
            && family.is_none_or(|family| single.depth >= family.depth)
        {
            return Some(match single.entity {
                Entity::ModuleRegister(family) => self.member(family, 0),
                entity => Found::Entity(entity),
            });
        }
        member.map(|(family, number)| self.member(family, number))
    }

    #[inline]
    fn member(&self, family: u32, number: u32) -> Found {
        let known = match self.families[family as usize].first_slot {
            Some(first) => self.slots[(first + number) as usize].map(Entity::Register),
            None => {
                (self.scattered_registers.get(&(family, number)).copied().map(Entity::Register))
                    .or_else(|| {
                        self.member_variables.get(&(family, number)).copied().map(Entity::Variable)
                    })
            }
        };
        known.map_or(Found::NewMember { family, number }, Found::Entity)
    }

    pub fn remember_member(&mut self, family: u32, number: u32, entity: Entity) {
        match (entity, self.families[family as usize].first_slot) {
            (Entity::Register(reg), Some(first)) => {
                self.slots[(first + number) as usize] = reg.into()
            }
            (Entity::Register(reg), None) => {
                self.scattered_registers.insert((family, number), reg);
            }
            (Entity::Variable(variable), _) => {
                self.member_variables.insert((family, number), variable);
            }
            _ => {}
        }
    }

    /// The single names in scope, and the name of each family, in no order.
    pub fn names(&self) -> (impl Iterator<Item = &'a str>, impl Iterator<Item = &'a str>) {
        (self.singles.keys().copied(), self.family_names.keys().copied())
    }
}
