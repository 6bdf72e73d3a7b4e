//! `ptxlint ast`

use serde_json::{Value, json};

use super::{UNTIDY, kernel};
use crate::support::ptxlint;

fn ast(text: &str, code: i32) -> Value {
    let run = ptxlint().args(["ast", "-"]).write_stdin(text).assert().code(code);
    serde_json::from_slice(&run.get_output().stdout).unwrap()
}

fn without_places(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(without_places),
        Value::Object(fields) => {
            fields.retain(|name, _| name != "line" && name != "span");
            fields.values_mut().for_each(without_places);
        }
        _ => {}
    }
}

#[test]
fn sorts_the_words_and_operands_of_an_instruction() {
    let statement = "@!p ld.global .nc.f32 x, [a+4];";
    let text = kernel(statement);
    let mut found = ast(&text, 0)["modules"][0]["statements"][3]["body"]["statements"][0].take();
    let start = text.find('@').unwrap();
    assert_eq!(
        (&found["line"], &found["span"]),
        (&json!(6), &json!([start, start + statement.len()]))
    );

    without_places(&mut found);
    let name = |text| json!({ "kind": "name", "text": text });
    let four = json!({ "kind": "integer", "text": "4" });
    let sum = json!({ "kind": "binary", "left": name("a"), "operator": "+", "right": four });
    let expected = json!({
        "kind": "instruction",
        "guard": { "kind": "unary", "operator": "!", "operand": name("p") },
        "opcode": "ld",
        "spaces": [".global"],
        "types": [".f32"],
        "modifiers": [".nc"],
        "operands": [name("x"), { "kind": "brackets", "items": [sum] }],
    });
    assert_eq!(found, expected);
}

#[test]
fn tells_a_parameter_from_its_pointee() {
    let tree = ast(UNTIDY, 0);
    let statements = tree["modules"][0]["statements"].as_array().unwrap();
    let kernel = statements.iter().find(|statement| statement["kind"] == "kernel").unwrap();
    let parameter = &kernel["parameters"][0];
    assert_eq!([&parameter["space"], &parameter["type"]], [".param", ".u64"]);
    assert_eq!(
        [&parameter["pointee_space"], &parameter["pointee_align"]["text"]],
        [".global", "8"]
    );
    assert_eq!(parameter["align"], Value::Null);
}

#[test]
fn a_syntax_error_fails_the_run_and_keeps_the_rest() {
    let tree = ast(&kernel("mov.u32 a b;\nret;"), 1);
    let body = &tree["modules"][0]["statements"][3]["body"]["statements"];
    assert_eq!([&body[0]["kind"], &body[1]["opcode"]], ["error", "ret"]);
    assert_eq!(ast("\x7fELF\0\0\0\0", 1), json!({ "schema_version": 1, "modules": [] }));
}
