//! serde_json's output, with the names of fields written as they are.
//!
//! Most of a report's bytes are such names, and serde_json searches each for characters to escape.
//! This writes the punctuation of structs and lists, and leaves all else to it.

use std::cell::RefCell;
use std::io::{self, Write};

use serde::ser::{Serialize, SerializeSeq, SerializeStruct, Serializer};
use serde_json::Error;
use serde_json::ser::{CompactFormatter, Compound};

type Outcome<T = ()> = Result<T, Error>;

pub fn to_writer(out: impl Write, value: &impl Serialize) -> Outcome {
    let out = RefCell::new(out);
    let json = serde_json::Serializer::new(Shared(&out));
    value.serialize(&mut PlainKeys { out: Shared(&out), json })
}

/// A writer that both serializers hold.
struct Shared<'w, W>(&'w RefCell<W>);

impl<W: Write> Write for Shared<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.borrow_mut().write(bytes)
    }

    #[inline(always)]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.borrow_mut().write_all(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.borrow_mut().flush()
    }
}

struct PlainKeys<'w, W> {
    out: Shared<'w, W>,
    json: serde_json::Serializer<Shared<'w, W>>,
}

/// An open struct or list.
struct Members<'a, 'w, W> {
    serializer: &'a mut PlainKeys<'w, W>,
    has_begun: bool,
}

impl<'w, W: Write> PlainKeys<'w, W> {
    #[inline(always)]
    fn put(&mut self, text: &str) -> Outcome {
        self.out.write_all(text.as_bytes()).map_err(Error::io)
    }

    fn open(&mut self, bracket: &str) -> Outcome<Members<'_, 'w, W>> {
        self.put(bracket)?;
        Ok(Members { serializer: self, has_begun: false })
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

impl<'a, 'w, W: Write> Serializer for &'a mut PlainKeys<'w, W> {
    type Ok = ();
    type Error = Error;
    type SerializeStruct = Members<'a, 'w, W>;
    type SerializeSeq = Members<'a, 'w, W>;
    type SerializeMap = Compound<'a, Shared<'w, W>, CompactFormatter>;
    type SerializeTuple = Self::SerializeMap;
    type SerializeTupleStruct = Self::SerializeMap;
    type SerializeTupleVariant = Self::SerializeMap;
    type SerializeStructVariant = Self::SerializeMap;

    fn serialize_struct(self, _: &'static str, _: usize) -> Outcome<Self::SerializeStruct> {
        self.open("{")
    }

    fn serialize_seq(self, _: Option<usize>) -> Outcome<Self::SerializeSeq> {
        self.open("[")
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Outcome {
        value.serialize(self)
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
        serialize_str(value: &str) -> ();
        serialize_bytes(value: &[u8]) -> ();
        serialize_none() -> ();
        serialize_unit() -> ();
        serialize_unit_struct(name: &'static str) -> ();
        serialize_unit_variant(name: &'static str, index: u32, variant: &'static str) -> ();
        serialize_newtype_struct<T>(name: &'static str, value: &T) -> ();
        serialize_newtype_variant<T>(name: &'static str, index: u32, variant: &'static str, value: &T) -> ();
        serialize_map(length: Option<usize>) -> Self::SerializeMap;
        serialize_tuple(length: usize) -> Self::SerializeMap;
        serialize_tuple_struct(name: &'static str, length: usize) -> Self::SerializeMap;
        serialize_tuple_variant(name: &'static str, index: u32, variant: &'static str, length: usize) -> Self::SerializeMap;
        serialize_struct_variant(name: &'static str, index: u32, variant: &'static str, length: usize) -> Self::SerializeMap;
    }
}

impl<W: Write> SerializeStruct for Members<'_, '_, W> {
    type Ok = ();
    type Error = Error;

    #[inline(always)]
    fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Outcome {
        match std::mem::replace(&mut self.has_begun, true) {
            true => self.serializer.put(",\"")?,
            false => self.serializer.put("\"")?,
        }
        self.serializer.put(name)?;
        self.serializer.put("\":")?;
        value.serialize(&mut *self.serializer)
    }

    fn end(self) -> Outcome {
        self.serializer.put("}")
    }
}

impl<W: Write> SerializeSeq for Members<'_, '_, W> {
    type Ok = ();
    type Error = Error;

    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Outcome {
        if std::mem::replace(&mut self.has_begun, true) {
            self.serializer.put(",")?;
        }
        value.serialize(&mut *self.serializer)
    }

    fn end(self) -> Outcome {
        self.serializer.put("]")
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
