//! Tests of: editor.
