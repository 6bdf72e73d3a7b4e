//! serde_json's output, with the names of fields written as they are.
//!
//! Most of a report's bytes are such names, and serde_json searches each for characters to escape.
//! This writes structs, lists and text that needs no escape, and leaves all else to it.

use std::cell::RefCell;
use std::io::{self, Write};

use serde::ser::{Serialize, SerializeSeq, SerializeStruct, Serializer};
use serde_json::Error;
use serde_json::ser::{CompactFormatter, Compound};

type Outcome<T = ()> = Result<T, Error>;

const LONGEST_NAME: usize = 60;
const BUFFER_BYTES: usize = 64 << 10;

pub fn to_writer(out: &mut dyn Write, value: &impl Serialize) -> Outcome {
    let bytes = RefCell::new(Vec::new());
    let json = serde_json::Serializer::new(Buffer(&bytes));
    let mut serializer = PlainKeys { buffer: Buffer(&bytes), json, out };
    value.serialize(&mut serializer)?;
    serializer.pass_on()
}

/// Both serializers write to it.
struct Buffer<'w>(&'w RefCell<Vec<u8>>);

impl Buffer<'_> {
    #[inline(always)]
    fn put(&self, bytes: &[u8]) {
        self.0.borrow_mut().extend_from_slice(bytes);
    }

    #[inline(always)]
    fn put_quoted(&self, text: &str) {
        let mut bytes = self.0.borrow_mut();
        bytes.push(b'"');
        bytes.extend_from_slice(text.as_bytes());
        bytes.push(b'"');
    }
}

impl Write for Buffer<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline(always)]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.put(bytes);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct PlainKeys<'w> {
    buffer: Buffer<'w>,
    json: serde_json::Serializer<Buffer<'w>>,
    out: &'w mut dyn Write,
}

/// An open struct or list.
struct Members<'a, 'w> {
    serializer: &'a mut PlainKeys<'w>,
    has_begun: bool,
}

impl<'w> PlainKeys<'w> {
    fn open(&mut self, bracket: u8) -> Outcome<Members<'_, 'w>> {
        self.buffer.put(&[bracket]);
        Ok(Members { serializer: self, has_begun: false })
    }

    fn pass_on(&mut self) -> Outcome {
        let mut bytes = self.buffer.0.borrow_mut();
        self.out.write_all(&bytes).map_err(Error::io)?;
        bytes.clear();
        Ok(())
    }
}

impl Members<'_, '_> {
    fn close(self, bracket: u8) -> Outcome {
        self.serializer.buffer.put(&[bracket]);
        let is_full = self.serializer.buffer.0.borrow().len() >= BUFFER_BYTES;
        if is_full { self.serializer.pass_on() } else { Ok(()) }
    }
}

#[inline]
fn needs_escape(text: &[u8]) -> bool {
    // With a fixed length and no early exit, the compiler tests all bytes at once.
    let any_in = |bytes: &[u8]| {
        bytes
            .iter()
            .fold(false, |any, &byte| any | (byte < b' ') | (byte == b'"') | (byte == b'\\'))
    };
    match text.last_chunk::<16>() {
        Some(last) => any_in(last) || text.as_chunks::<16>().0.iter().any(|chunk| any_in(chunk)),
        None => any_in(text),
    }
}

macro_rules! leave_to_serde_json {
    ($($method:ident $(<$value:ident>)? ($($name:ident: $ty:ty),*) -> $result:ty;)*) => {$(
        #[inline]
        fn $method $(<$value: Serialize + ?Sized>)? (self, $($name: $ty),*) -> Outcome<$result> {
            self.json.$method($($name),*)
        }
    )*};
}

impl<'a, 'w> Serializer for &'a mut PlainKeys<'w> {
    type Ok = ();
    type Error = Error;
    type SerializeStruct = Members<'a, 'w>;
    type SerializeSeq = Members<'a, 'w>;
    type SerializeMap = Compound<'a, Buffer<'w>, CompactFormatter>;
    type SerializeTuple = Self::SerializeMap;
    type SerializeTupleStruct = Self::SerializeMap;
    type SerializeTupleVariant = Self::SerializeMap;
    type SerializeStructVariant = Self::SerializeMap;

    fn serialize_struct(self, _: &'static str, _: usize) -> Outcome<Self::SerializeStruct> {
        self.open(b'{')
    }

    fn serialize_seq(self, _: Option<usize>) -> Outcome<Self::SerializeSeq> {
        self.open(b'[')
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Outcome {
        value.serialize(self)
    }

    #[inline]
    fn serialize_str(self, text: &str) -> Outcome {
        if needs_escape(text.as_bytes()) {
            return self.json.serialize_str(text);
        }
        self.buffer.put_quoted(text);
        Ok(())
    }

    #[inline]
    fn serialize_unit_variant(self, _: &'static str, _: u32, variant: &'static str) -> Outcome {
        self.buffer.put_quoted(variant);
        Ok(())
    }

    leave_to_serde_json! {
        serialize_bool(value: bool) -> ();
        serialize_i8(value: i8) -> ();
        serialize_i16(value: i16) -> ();
        serialize_i32(value: i32) -> ();
        serialize_i64(value: i64) -> ();
        serialize_u8(value: u8) -> ();
        serialize_u16(value: u16) -> ();
        serialize_u32(value: u32) -> ();
        serialize_u64(value: u64) -> ();
        serialize_f32(value: f32) -> ();
        serialize_f64(value: f64) -> ();
        serialize_char(value: char) -> ();

        serialize_bytes(value: &[u8]) -> ();
        serialize_none() -> ();
        serialize_unit() -> ();
        serialize_unit_struct(name: &'static str) -> ();

        serialize_newtype_struct<T>(name: &'static str, value: &T) -> ();
        serialize_newtype_variant<T>(name: &'static str, index: u32, variant: &'static str, value: &T) -> ();
        serialize_map(length: Option<usize>) -> Self::SerializeMap;
        serialize_tuple(length: usize) -> Self::SerializeMap;
        serialize_tuple_struct(name: &'static str, length: usize) -> Self::SerializeMap;
        serialize_tuple_variant(name: &'static str, index: u32, variant: &'static str, length: usize) -> Self::SerializeMap;
        serialize_struct_variant(name: &'static str, index: u32, variant: &'static str, length: usize) -> Self::SerializeMap;
    }
}

impl SerializeStruct for Members<'_, '_> {
    type Ok = ();
    type Error = Error;

    #[inline(always)]
    fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Outcome {
        // The name is a constant where this is inlined, and so is all of `key`.
        let (mut key, end) = ([b'"'; LONGEST_NAME + 4], name.len() + 3);
        (key[0], key[end]) = (b',', b':');
        key[2..end - 1].copy_from_slice(name.as_bytes());
        let is_first = !std::mem::replace(&mut self.has_begun, true);
        self.serializer.buffer.put(&key[usize::from(is_first)..=end]);
        value.serialize(&mut *self.serializer)
    }

    fn end(self) -> Outcome {
        self.close(b'}')
    }
}

impl SerializeSeq for Members<'_, '_> {
    type Ok = ();
    type Error = Error;

    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Outcome {
        if std::mem::replace(&mut self.has_begun, true) {
            self.serializer.buffer.put(b",");
        }
        value.serialize(&mut *self.serializer)
    }

    fn end(self) -> Outcome {
        self.close(b']')
    }
}

#[cfg(test)]
mod tests {
    use crate::report::{Checked, Depth};
    use crate::settings::Settings;

    #[test]
    fn writes_what_serde_json_writes() {
        let ptx = include_bytes!("../../../../fixtures/transpose.ptx").to_vec();
        let report = Checked::new("\"\n".into(), ptx, &Settings::default(), Depth::Figures).report;
        let mut written = Vec::new();
        super::to_writer(&mut written, &report).unwrap();
        assert_eq!(String::from_utf8(written).unwrap(), serde_json::to_string(&report).unwrap());
    }
}
