//! The usual conversions of `String.format`.

use crate::Classes;
use crate::machine::Machine;
use crate::values::{MAX_LENGTH, Val};
use stackglot_plan::Value;

/// One `%[INDEX$][FLAGS][WIDTH][.PRECISION]CONVERSION`.
#[derive(Debug, Default, PartialEq)]
struct Specifier<'f> {
    index: Option<usize>,
    flags: &'f str,
    width: usize,
    precision: Option<usize>,
    conversion: char,
}

impl<'f> Specifier<'f> {
    /// From after the `%`. It gives the rest too.
    fn parse(text: &'f str) -> Option<(Self, &'f str)> {
        let (body, rest) = text.split_at(text.find(|c: char| c.is_ascii_alphabetic() || c == '%')?);
        let (index, body) =
            body.split_once('$').map_or((None, body), |(index, body)| (Some(index), body));
        let (body, precision) =
            body.split_once('.').map_or((body, None), |(body, it)| (body, Some(it)));
        let (flags, width) =
            body.split_at(body.len() - body.trim_start_matches(['-', '0', ',']).len());
        let number = |text: Option<&str>| {
            text.map(|it| it.parse().ok().filter(|it| *it <= MAX_LENGTH).ok_or(())).transpose().ok()
        };
        let width = number(Some(width).filter(|it| !it.is_empty()))?.unwrap_or(0);
        let (index, precision, conversion) =
            (number(index)?, number(precision)?, rest.chars().next()?);
        Some((Self { index, flags, width, precision, conversion }, &rest[1..]))
    }

    fn pad(&self, text: String) -> String {
        let missing = self.width.saturating_sub(text.encode_utf16().count());
        match text.strip_prefix('-') {
            _ if self.flags.contains('-') => text + &" ".repeat(missing),
            _ if !self.flags.contains('0') => " ".repeat(missing) + &text,
            Some(digits) => format!("-{}{digits}", "0".repeat(missing)),
            None => "0".repeat(missing) + &text,
        }
    }

    /// Adds the commas that it asks for to a decimal number.
    fn group(&self, mut number: String) -> String {
        let (start, end) =
            (usize::from(number.starts_with('-')), number.find('.').unwrap_or(number.len()));
        let places =
            (start + 1..end).rev().filter(|at| (end - at) % 3 == 0 && self.flags.contains(','));
        places.for_each(|at| number.insert(at, ','));
        number
    }
}

/// Java rounds the shortest decimal form, and half up.
fn fixed(value: f64, precision: usize) -> Option<String> {
    let text = value.is_finite().then(|| value.abs().to_string())?;
    let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
    let scaled: u128 =
        format!("{whole}{fraction:0<width$.width$}", width = precision + 1).parse().ok()?;
    let digits = format!("{:0width$}", scaled.checked_add(5)? / 10, width = precision + 1);
    let (whole, fraction) = digits.split_at(digits.len() - precision);
    let (sign, point) =
        (if value.is_sign_negative() { "-" } else { "" }, if precision > 0 { "." } else { "" });
    Some(format!("{sign}{whole}{point}{fraction}"))
}

impl<H: Classes> Machine<'_, H> {
    pub(crate) fn format(
        &mut self,
        format: &[u16],
        values: &Val<H::Object>,
        locale: Option<&Val<H::Object>>,
    ) -> Option<Vec<u16>> {
        let (format, values) = (String::from_utf16(format).ok()?, self.elements(values)?);
        let (mut rest, mut out, mut next) = (&*format, String::new(), values.iter());
        while let Some((plain, after)) = rest.split_once('%') {
            let it;
            (it, rest) = Specifier::parse(after)?;
            let value = match (it.conversion, it.index) {
                ('n' | '%', _) => &Val::Null,
                (_, Some(index)) => values.get(index.checked_sub(1)?)?,
                (_, None) => next.next()?,
            };
            let text = match (it.conversion, value) {
                ('n', _) => "\n".to_owned(),
                ('%', _) => "%".to_owned(),
                ('b', Val::Null | Val::Boxed(b'Z', 0)) => "false".to_owned(),
                ('b', _) => "true".to_owned(),
                ('s', _) | ('c', Val::Boxed(b'C', _)) | ('d' | 'f' | 'x', Val::Null) => {
                    let mut text = self.text_of(value, b'L')?;
                    text.truncate(it.precision.unwrap_or(usize::MAX));
                    String::from_utf16_lossy(&text)
                }
                ('x' | 'X', &Val::Boxed(kind @ (b'B' | b'S' | b'I' | b'J'), bits)) => {
                    let width = 8 << b"BSIJ".iter().position(|it| *it == kind)?;
                    let bits = bits.cast_unsigned() & u64::MAX >> (64 - width);
                    if it.conversion == 'x' { format!("{bits:x}") } else { format!("{bits:X}") }
                }
                ('d', Val::Boxed(b'B' | b'S' | b'I' | b'J', bits)) => {
                    let language = self.language(locale)?;
                    let has_other_digits =
                        ["ar", "as", "bn", "fa", "mr", "my", "ne", "ps", "th", "ur"]
                            .contains(&&*language);
                    let is_plain = language == "en"
                        || !has_other_digits && *bits >= 0 && !it.flags.contains(',');
                    is_plain.then(|| it.group(bits.to_string()))?
                }
                ('f', &Val::Boxed(kind @ (b'F' | b'D'), bits))
                    if self.language(locale)? == "en" =>
                {
                    let Val::<()>::Double(value) =
                        crate::numbers::cast(&Val::from_bits(kind, bits), b'D')?
                    else {
                        return None;
                    };
                    it.group(fixed(value, it.precision.unwrap_or(6))?)
                }
                _ => return None,
            };
            out = out + plain + &it.pad(text);
            (out.len() <= MAX_LENGTH).then_some(())?;
        }
        Some((out + rest).encode_utf16().collect())
    }

    /// Of the locale that formats numbers. It is `en` also for those that have no language.
    fn language(&mut self, locale: Option<&Val<H::Object>>) -> Option<String> {
        let heap = self.heap;
        let locale = match locale {
            Some(Val::Real(locale)) => locale.clone(),
            Some(_) => return Some("en".to_owned()),
            None => {
                let class = heap.find_class("java.util.Locale", &heap.class_of(&self.subject)?);
                let field = |name| {
                    heap.field_of(None, class.as_ref()?, [name, "Ljava/util/Locale;"]).into_object()
                };
                field("defaultFormatLocale").or_else(|| field("defaultLocale"))?
            }
        };
        let language = heap.reference(&heap.reference(&locale, "baseLocale")?, "language")?;
        let Val::Text(language) = self.adopt(Value::Object(language), b'L')? else { return None };
        Some(if language.is_empty() {
            "en".to_owned()
        } else {
            String::from_utf16_lossy(&language)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fractions_are_rounded_as_by_java() {
        let cases = [(0.125, 2), (1.005, 2), (2.5, 0), (-0.04, 1), (999.999, 2), (12.0, 6)];
        let rounded = cases.map(|(value, precision)| fixed(value, precision).unwrap());
        assert_eq!(rounded, ["0.13", "1.01", "3", "-0.0", "1000.00", "12.000000"]);
    }

    #[test]
    fn a_specifier_pads_and_groups() {
        let shown = |format, number: &str| {
            let (it, _) = Specifier::parse(format).unwrap();
            it.pad(it.group(number.to_owned()))
        };
        assert_eq!(
            [shown("05d", "-42"), shown("-4d", "7"), shown("2$,12.2f", "-123456.78")],
            ["-0042", "7   ", " -123,456.78"]
        );
        assert_eq!(Specifier::parse("+d"), None);
    }
}
