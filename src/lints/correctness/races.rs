//! `shared-race`, `global-race` and `warp-synchronous`: three verdicts on two threads that meet.

use super::witness::{Witness, verb, witnesses};
use crate::analysis::FunctionAnalysis;
use crate::analysis::proofs::{AccessKind, FaultKind, Race, RaceKind};
use crate::diagnostic::{Category, Diagnostic, Example, Rule, Severity, example};

pub(super) static SHARED_RACE: Rule = Rule {
    name: "shared-race",
    category: Category::Correctness,
    severity: Severity::Warning,
    summary: "Two threads use the same shared memory with no barrier between",
    explanation: "One thread writes an address that another reads or writes, and no barrier lies between \
        the two, so the result depends on which warp runs first. A loop counts too: the next \
        trip's stores can overtake this trip's loads unless a barrier ends the trip. So does \
        reading a total that other threads are still adding to with atomics.\n\n\
        Atomics among themselves are no race, and neither are stores of one same value. Lanes of \
        one warp need `bar.warp.sync` from sm_70 on; before that they run in lock step, and \
        `warp-synchronous` reports them. Where data decides which threads store, it may be meant \
        to pick one, so that is a note.",
    example: Some(Example {
        faulty: example!(module "\
.visible .entry kernel() .reqntid 128
{
    .shared .align 4 .b8 s[512];
    .reg .u32 %t, %own, %other, %v;
    mov.u32 %t, %tid.x;
    mov.u32 %own, s;
    mad.lo.u32 %own, %t, 4, %own;
    st.shared.u32 [%own], %t;
    xor.b32 %t, %t, 64;
    mov.u32 %other, s;
    mad.lo.u32 %other, %t, 4, %other;
    ld.shared.u32 %v, [%other];
    ret;
}"),
        repaired: example!(module "\
.visible .entry kernel() .reqntid 128
{
    .shared .align 4 .b8 s[512];
    .reg .u32 %t, %own, %other, %v;
    mov.u32 %t, %tid.x;
    mov.u32 %own, s;
    mad.lo.u32 %own, %t, 4, %own;
    st.shared.u32 [%own], %t;
    bar.sync 0;
    xor.b32 %t, %t, 64;
    mov.u32 %other, s;
    mad.lo.u32 %other, %t, 4, %other;
    ld.shared.u32 %v, [%other];
    ret;
}"),
    }),
};

pub(super) static GLOBAL_RACE: Rule = Rule {
    name: "global-race",
    category: Category::Correctness,
    severity: Severity::Warning,
    summary: "Two threads of a block store to the same global address",
    explanation: "If they store different values, which one stays is undefined. If whole warps store the \
        same values to the same places, the block is larger than the kernel was written for, or \
        an index leaves out part of the thread's number, and those warps only repeat the work of \
        the first.\n\n\
        The rule needs to know the block, from `--block`, the configuration or `.reqntid`. Many \
        threads storing one same flag or total is no fault.",
    example: Some(Example {
        faulty: example!(module "\
.visible .entry kernel(.param .u64 out) .reqntid 128
{
    .reg .u32 %t;
    .reg .u64 %a;
    ld.param.u64 %a, [out];
    cvta.to.global.u64 %a, %a;
    mov.u32 %t, %laneid;
    mad.wide.u32 %a, %t, 4, %a;
    st.global.u32 [%a], %t;
    ret;
}"),
        repaired: example!(module "\
.visible .entry kernel(.param .u64 out) .reqntid 128
{
    .reg .u32 %t;
    .reg .u64 %a;
    ld.param.u64 %a, [out];
    cvta.to.global.u64 %a, %a;
    mov.u32 %t, %tid.x;
    mad.wide.u32 %a, %t, 4, %a;
    st.global.u32 [%a], %t;
    ret;
}"),
    }),
};

pub(super) static WARP_SYNCHRONOUS: Rule = Rule {
    name: "warp-synchronous",
    category: Category::Portability,
    severity: Severity::Note,
    summary: "Lanes of a warp share memory and rely on running in lock step",
    explanation: "Before sm_70 the lanes of a warp run each instruction together, so one lane may read \
        what another has just written, provided that the accesses are `.volatile`. From sm_70 \
        on, lanes are scheduled independently and the same code is a race, which `--arch sm_70` \
        reports as `shared-race` if the block is known. `bar.warp.sync`, which is \
        `__syncwarp()` in CUDA, makes it right on every device.",
    example: Some(Example {
        faulty: example!(whole "\
.version 6.0
.target sm_35
.address_size 64

.visible .entry kernel() .reqntid 128
{
    .shared .align 4 .b8 s[512];
    .reg .u32 %t, %own, %other, %v;
    mov.u32 %t, %tid.x;
    mov.u32 %own, s;
    mad.lo.u32 %own, %t, 4, %own;
    st.volatile.shared.u32 [%own], %t;
    xor.b32 %t, %t, 1;
    mov.u32 %other, s;
    mad.lo.u32 %other, %t, 4, %other;
    ld.volatile.shared.u32 %v, [%other];
    ret;
}
"),
        repaired: example!(whole "\
.version 6.0
.target sm_35
.address_size 64

.visible .entry kernel() .reqntid 128
{
    .shared .align 4 .b8 s[512];
    .reg .u32 %t, %own, %other, %v;
    mov.u32 %t, %tid.x;
    mov.u32 %own, s;
    mad.lo.u32 %own, %t, 4, %own;
    st.volatile.shared.u32 [%own], %t;
    bar.warp.sync 0xffffffff;
    xor.b32 %t, %t, 1;
    mov.u32 %other, s;
    mad.lo.u32 %other, %t, 4, %other;
    ld.volatile.shared.u32 %v, [%other];
    ret;
}
"),
    }),
};

/// The first architecture whose lanes do not run in lock step.
const INDEPENDENT_THREADS: u16 = 70;

pub(super) fn check_shared(function: &FunctionAnalysis, findings: &mut Vec<Diagnostic>) {
    findings.extend(races(function, &SHARED_RACE));
}

pub(super) fn check_global(function: &FunctionAnalysis, findings: &mut Vec<Diagnostic>) {
    findings.extend(races(function, &GLOBAL_RACE));
}

pub(super) fn check_lock_step(function: &FunctionAnalysis, findings: &mut Vec<Diagnostic>) {
    findings
        .extend(races(function, &WARP_SYNCHRONOUS).map(|finding| finding.severity(Severity::Note)));
}

fn races<'f>(
    function: &'f FunctionAnalysis,
    wanted: &'static Rule,
) -> impl Iterator<Item = Diagnostic> + 'f {
    witnesses(function).filter_map(move |witness| {
        let FaultKind::Race(race) = &witness.fault.kind else { return None };
        let is_sure = witness.fault.severity > Severity::Note;
        let rule = match race.kind {
            RaceKind::LockStep if function.parent.arch.sm < INDEPENDENT_THREADS || !is_sure => {
                &WARP_SYNCHRONOUS
            }
            _ if race.is_global => &GLOBAL_RACE,
            _ => &SHARED_RACE,
        };
        (rule == wanted).then(|| describe(&witness, rule, race))
    })
}

fn describe(witness: &Witness, rule: &'static Rule, race: &Race) -> Diagnostic {
    let Race { first, second, .. } = *race;
    let [one, another] = [first, second].map(|party| witness.thread(party.thread));
    let place = match race.variable {
        Some(variable) => format!("byte {} of {}", race.offset, witness.variable(variable)),
        None if race.is_global => "one global address".into(),
        None => "one shared address".into(),
    };
    let (does, did) = (verb(second.access), verb(first.access));
    let are_stores = first.access == AccessKind::Store && second.access == AccessKind::Store;
    let is_one_store = are_stores && first.site == second.site;
    let meeting = format!("{another} {does} {place}, which {one} {did}");
    let (message, help) = match race.kind {
        RaceKind::Duplicate => (
            format!(
                "{one} and {another} store the same value to {place}: their warps do the same work"
            ),
            "make the index depend on the whole thread index, or launch a smaller block",
        ),
        RaceKind::Unordered if is_one_store => (
            format!("{one} and {another} store different values to {place}"),
            "let one thread store, give each its own element, or use an atomic",
        ),
        RaceKind::Unordered if first.access == AccessKind::Load && first.site < second.site => (
            format!("{meeting} with no barrier between"),
            "put a `bar.sync` (`__syncthreads()`) between the two, or use an atomic if this is an update",
        ),
        RaceKind::Unordered => (
            format!("{meeting} with no barrier between"),
            "put a `bar.sync` (`__syncthreads()`) between the two",
        ),
        RaceKind::LockStep => (
            format!("{meeting}; only lock step orders them, which ends with sm_70"),
            "put a `bar.warp.sync` (`__syncwarp()`) between the two",
        ),
    };
    let finding = witness.report(rule, message).help(help);
    if first.site == second.site {
        return finding.label("both threads store here");
    }
    let wraps_round = witness.is_in_loop(second.site)
        && first.site.function == second.site.function
        && first.site.instr > second.site.instr;
    let when = if wraps_round { ", on the trip before" } else { "" };
    finding
        .label(format!("{another} {does} here"))
        .related(witness.span(first.site), format!("{one} {did} here{when}"))
}
