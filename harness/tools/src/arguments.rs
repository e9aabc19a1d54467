//! Reads a call's arguments as the model meant them, or says which one to mend.

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, Deserializer, Error as _, IntoDeserializer, Visitor};
use serde_json::Value;
use troika_core::{Error, Result, ToolCall, text};

/// The arguments of `call` as a `T`.
///
/// `"3"` serves for 3, `"true"` for true, JSON in a string for a list or an object, one item for a list, and `null`
/// for an absent argument. `description` is dropped unless `T` has it. An unknown argument that looks like a known
/// one is an error; for any unknown argument to be one, give `T` `#[serde(deny_unknown_fields)]`.
pub fn arguments<T: DeserializeOwned>(call: &ToolCall) -> Result<T> {
    serde_path_to_error::deserialize(Lenient(Value::Object(call.arguments.clone()))).map_err(|error| {
        let cause = text::abridge(&error.inner().to_string(), 300).replace(" field `", " argument `");
        match error.path().iter().next() {
            Some(_) => Error::failed(format!("bad argument `{}`: {cause}", text::head(&error.path().to_string(), 80))),
            None => Error::failed(cause),
        }
    })
}

struct Lenient(Value);

impl Lenient {
    /// The value that a string spells out, if it is of the `wanted` kind.
    fn unquoted(self, wanted: fn(&Value) -> bool) -> Value {
        self.0.as_str().and_then(|text| serde_json::from_str(text).ok()).filter(wanted).unwrap_or(self.0)
    }

    fn integer(self) -> Value {
        let value = self.unquoted(Value::is_number);
        match value.as_f64() {
            Some(float) if value.is_f64() && float.fract() == 0.0 => Value::from(float as i64),
            _ => value,
        }
    }
}

fn resembles(given: &str, known: &str) -> bool {
    let [given, known] = [given, known].map(|name| text::head(name, 64).replace(['_', '-'], "").to_lowercase());
    strsim::damerau_levenshtein(&given, &known) <= known.len().div_ceil(5).min(2)
}

macro_rules! integers {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
            self.integer().$method(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for Lenient {
    type Error = serde_json::Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
        self.0.deserialize_any(visitor)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
        match self.0.as_str().and_then(|text| text.trim().to_lowercase().parse().ok()) {
            Some(truth) => visitor.visit_bool(truth),
            None => self.0.deserialize_bool(visitor),
        }
    }

    integers!(deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64);
    integers!(deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64);

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
        self.unquoted(Value::is_number).deserialize_f64(visitor)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
        match self.0 {
            value @ (Value::Number(_) | Value::Bool(_)) => visitor.visit_string(value.to_string()),
            value => value.deserialize_string(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
        let items = match self.unquoted(Value::is_array) {
            Value::Array(items) => items,
            item => vec![item],
        };
        SeqDeserializer::new(items.into_iter().map(Lenient)).deserialize_any(visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        let mut given = match self.unquoted(Value::is_object) {
            Value::Object(given) => given,
            other => return other.deserialize_struct(name, fields, visitor),
        };
        given.retain(|key, value| !value.is_null() && (key != "description" || fields.contains(&"description")));
        for key in given.keys().filter(|key| !fields.contains(&key.as_str())) {
            if let Some(meant) = fields.iter().find(|field| !given.contains_key(**field) && resembles(key, field)) {
                return Err(Self::Error::custom(format!("unknown argument `{key}`: did you mean `{meant}`?")));
            }
        }
        visitor.visit_map(MapDeserializer::new(given.into_iter().map(|(key, value)| (key, Lenient(value)))))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        let plain = |word: &str| word.replace(['-', ' '], "_").to_lowercase();
        let meant = self.0.as_str().and_then(|given| variants.iter().find(|known| plain(known) == plain(given)));
        meant.map_or(self.0, |known| Value::from(*known)).deserialize_enum(name, variants, visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value, Self::Error> {
        visitor.visit_newtype_struct(self)
    }

    serde::forward_to_deserialize_any! {
        i128 u128 f32 char str bytes byte_buf unit unit_struct tuple tuple_struct map identifier ignored_any
    }
}

impl IntoDeserializer<'_, serde_json::Error> for Lenient {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
