//! The JDK's value classes as their `toString` gives them, from their fields.

use jiff::civil::Date;
use stackglot_plan::{Heap, Shape};

const MAX_CHARACTERS: u32 = 4096;
/// The longest `BigInteger`, in words.
const MAX_WORDS: u32 = 64;

/// `None` for an object of any other class.
pub fn scalar<H: Heap>(heap: &H, object: &H::Object) -> Option<String> {
    let mut class = Vec::new();
    heap.append_class_name(object, &mut class);
    let (int, part) =
        (|name| heap.integer(object, name), |name| scalar(heap, &heap.reference(object, name)?));
    let text = |name| text(heap, &heap.reference(object, name)?);
    let class = str::from_utf8(&class).ok()?;
    Some(match class.strip_prefix("java.").unwrap_or(class) {
        "math.BigInteger" => big_integer(heap, object)?,
        "math.BigDecimal" => {
            let digits = int("intCompact").filter(|it| *it != i64::MIN).map(|it| it.to_string());
            big_decimal(&digits.or_else(|| part("intVal"))?, int("scale")?)
        }
        "util.UUID" => {
            let hex = format!("{:016x}{:016x}", int("mostSigBits")?, int("leastSigBits")?);
            [0..8, 8..12, 12..16, 16..20, 20..32].map(|range| &hex[range]).join("-")
        }
        "util.concurrent.atomic.AtomicInteger" | "util.concurrent.atomic.AtomicLong" => {
            int("value")?.to_string()
        }
        "util.concurrent.atomic.AtomicBoolean" => (int("value")? != 0).to_string(),
        "util.Currency" => text("currencyCode")?,
        "io.File" => text("path")?,
        "net.URI" => text("string")?,
        "net.URL" => {
            let after = |start: &str, name| {
                text(name).filter(|it| !it.is_empty()).map(|it| format!("{start}{it}"))
            };
            let rest = [after("//", "authority"), text("file"), after("#", "ref")];
            format!("{}:{}", text("protocol")?, rest.into_iter().flatten().collect::<String>())
        }
        "sun.nio.fs.UnixPath" => {
            let (path, mut bytes) = (heap.reference(object, "path")?, Vec::new());
            let Shape::Bytes(length @ ..=MAX_CHARACTERS) = heap.shape(&path) else { return None };
            heap.append_bytes(&path, 0..length, &mut bytes);
            String::from_utf8(bytes).ok()?
        }
        "time.LocalDate" => date(int("year")?, int("month")?, int("day")?),
        "time.YearMonth" => {
            format!("{:04}-{:02}", int("year").filter(|it| *it >= 0)?, int("month")?)
        }
        "time.Year" => int("year")?.to_string(),
        "time.LocalTime" => {
            let (start, second, nano) = (
                format!("{:02}:{:02}", int("hour")?, int("minute")?),
                int("second")?,
                int("nano")?,
            );
            if (second, nano) == (0, 0) {
                start
            } else {
                format!("{start}:{second:02}{}", fraction(nano))
            }
        }
        "time.LocalDateTime" => format!("{}T{}", part("date")?, part("time")?),
        "time.OffsetTime" => part("time")? + &part("offset")?,
        "time.OffsetDateTime" => part("dateTime")? + &part("offset")?,
        "time.ZonedDateTime" => match (part("dateTime")?, part("offset")?, part("zone")?) {
            (time, offset, zone) if offset == zone => time + &offset,
            (time, offset, zone) => format!("{time}{offset}[{zone}]"),
        },
        "time.ZoneOffset" | "time.ZoneRegion" => text("id")?,
        "time.Instant" => instant(int("seconds")?, int("nanos")?)?,
        "time.Duration" => duration(int("seconds")?, int("nanos")?),
        "time.Period" => {
            let parts = [(int("years")?, 'Y'), (int("months")?, 'M'), (int("days")?, 'D')];
            let parts: String = parts
                .iter()
                .filter(|(count, _)| *count != 0)
                .map(|(count, unit)| format!("{count}{unit}"))
                .collect();
            if parts.is_empty() { "P0D".to_owned() } else { format!("P{parts}") }
        }
        _ => return None,
    })
}

fn text<H: Heap>(heap: &H, string: &H::Object) -> Option<String> {
    let mut bytes = Vec::new();
    (!heap.append_text(string, MAX_CHARACTERS, &mut bytes))
        .then(|| String::from_utf8(bytes).ok())?
}

fn big_integer<H: Heap>(heap: &H, number: &H::Object) -> Option<String> {
    const GROUP: u64 = 1_000_000_000;
    let magnitude = heap.reference(number, "mag")?;
    let Shape::Array(length @ ..=MAX_WORDS) = heap.shape(&magnitude) else { return None };
    // In groups of nine digits, the lowest first.
    let mut groups = vec![0];
    for index in 0..length {
        let stackglot_plan::Value::Int(word) = heap.element(&magnitude, index) else { return None };
        let mut carry = u64::from(word as u32);
        groups.extend([0, 0]);
        for group in &mut groups {
            let sum = (*group << 32) + carry;
            (*group, carry) = (sum % GROUP, sum / GROUP);
        }
    }
    let digits: String = groups.iter().rev().map(|group| format!("{group:09}")).collect();
    let sign = if heap.integer(number, "signum")? < 0 { "-" } else { "" };
    Some(format!("{sign}{:0>1}", digits.trim_start_matches('0')))
}

fn big_decimal(unscaled: &str, scale: i64) -> String {
    let (sign, digits) = unscaled.split_at(usize::from(unscaled.starts_with('-')));
    let exponent = digits.len() as i64 - 1 - scale;
    match usize::try_from(scale) {
        Ok(0) => unscaled.to_owned(),
        Ok(scale) if exponent >= -6 => {
            let digits = format!("{digits:0>width$}", width = scale + 1);
            let (whole, fraction) = digits.split_at(digits.len() - scale);
            format!("{sign}{whole}.{fraction}")
        }
        _ => {
            let (first, rest) = digits.split_at(1);
            format!("{sign}{first}{}{rest}E{exponent:+}", if rest.is_empty() { "" } else { "." })
        }
    }
}

fn date(year: i64, month: i64, day: i64) -> String {
    let sign = if year < 0 {
        "-"
    } else if year > 9999 {
        "+"
    } else {
        ""
    };
    format!("{sign}{:04}-{month:02}-{day:02}", year.unsigned_abs())
}

/// In groups of three digits.
fn fraction(nanos: i64) -> String {
    let digits = format!(".{nanos:09}");
    digits.trim_end_matches("000").trim_end_matches('.').to_owned()
}

fn instant(seconds: i64, nanos: i64) -> Option<String> {
    const DAY: i64 = 86_400;
    let days = jiff::Span::new().try_days(seconds.div_euclid(DAY)).ok()?;
    let (day, time) = (Date::constant(1970, 1, 1).checked_add(days).ok()?, seconds.rem_euclid(DAY));
    let date = date(day.year().into(), day.month().into(), day.day().into());
    Some(format!(
        "{date}T{:02}:{:02}:{:02}{}Z",
        time / 3600,
        time / 60 % 60,
        time % 60,
        fraction(nanos)
    ))
}

fn duration(seconds: i64, nanos: i64) -> String {
    const SECOND: u128 = 1_000_000_000;
    let total = i128::from(seconds) * SECOND as i128 + i128::from(nanos);
    let (sign, whole, nanos) = (
        if total < 0 { "-" } else { "" },
        total.unsigned_abs() / SECOND,
        total.unsigned_abs() % SECOND,
    );
    let mut text = "PT".to_owned();
    for (count, unit) in
        [(whole / 3600, 'H'), (whole / 60 % 60, 'M')].into_iter().filter(|(count, _)| *count > 0)
    {
        text += &format!("{sign}{count}{unit}");
    }
    if whole % 60 > 0 || nanos > 0 || total == 0 {
        let fraction = format!(".{nanos:09}");
        text += &format!(
            "{sign}{}{}S",
            whole % 60,
            fraction.trim_end_matches('0').trim_end_matches('.')
        );
    }
    text
}
