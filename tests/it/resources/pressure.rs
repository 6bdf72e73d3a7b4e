use serde_json::json;

use super::figures;
use crate::support::HEADER;

/// `%a` is next used below the loop, `%sum` only after the jump back.
const BODY: &str = ".file 1 \"sum.cu\"
.entry k(.param .u64 data)
{
.reg .b64 %a; .reg .b32 %sum, %x, %y; .reg .pred %p;
ld.param.u64 %a, [data];
mov.u32 %sum, 0;
next: add.u32 %sum, %sum, 1;
mov.u32 %x, %clock;
mov.u32 %y, %clock;
.loc 1 7 3
setp.lt.u32 %p, %x, %y;
@%p bra next;
st.global.u32 [%a], 0;
ret;
}";

#[test]
fn the_peak_names_its_values_with_their_writes_and_next_uses() {
    let registers = figures(&format!("{HEADER}{BODY}"), &[])["registers"].take();
    assert_eq!((&registers["max_live"], &registers["peak_line"]), (&5.into(), &14.into()));
    assert_eq!(registers["peak_source"]["line"], 7);
    let value = |register, words, defined, next_use| json!({ "register": register, "words": words, "defined_line": defined, "next_use_line": next_use });
    let expected = [
        value("%a", 2, 8, 16),
        value("%sum", 1, 10, 10),
        value("%x", 1, 11, 14),
        value("%y", 1, 12, 14),
    ];
    assert_eq!(registers["live_at_peak"], json!(expected));
    assert_eq!(registers["loops"], json!([{ "line": 10, "depth": 1, "max_live": 5 }]));
}
