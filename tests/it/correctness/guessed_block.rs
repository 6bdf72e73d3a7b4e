//! What rests on the size of a guessed block is not a fault.

use crate::support::{HEADER, diagnostics, report};

fn overruns(bound: &str, options: &[&str]) -> usize {
    let ptx = format!(
        "{HEADER}.entry k(.param .u64 out) {{
            .shared .align 4 .b8 s[512];
            .reg .b32 %i, %size, %x; .reg .b64 %at, %out; .reg .pred %p;
            ld.param.u64 %out, [out];
            mov.u32 %size, %ntid.x;
            mov.u32 %i, 0;
            mov.u64 %at, s;
        NEXT:
            ld.shared.u32 %x, [%at];
            red.global.add.u32 [%out], %x;
            add.u64 %at, %at, 4;
            add.u32 %i, %i, 1;
            setp.lt.u32 %p, %i, {bound};
            @%p bra NEXT;
            red.global.add.u32 [%out], %size;
        }}"
    );
    let file = report(ptx, options);
    diagnostics(&file).iter().filter(|finding| finding["rule"] == "out-of-bounds").count()
}

#[test]
fn a_loop_up_to_the_block_size_overruns_only_in_a_known_block() {
    assert_eq!(overruns("%size", &[]), 0);
    assert_eq!(overruns("%size", &["--block", "256"]), 1);
    assert_eq!(overruns("129", &[]), 1);
}
