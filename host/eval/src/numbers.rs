//! The instructions that compute, convert and compare numbers. Their opcodes come in runs, by type.

use crate::values::Val::{self, Double, Float, Int, Long};
use stackglot_classfile::opcode::{I2L, IADD, INEG, ISHL, LCMP};
use std::cmp::Ordering;

/// Carries out an instruction from `iadd` to `dcmpg`, other than `iinc`.
pub(crate) fn compute<O>(opcode: u8, stack: &mut Vec<Val<O>>) -> Option<Val<O>> {
    let last = stack.pop()?;
    Some(match opcode {
        IADD..INEG => {
            let operation = (opcode - IADD) / 4;
            match (stack.pop()?, last) {
                (Int(a), Int(b)) => Int(whole(operation, a.into(), b.into())? as i32),
                (Long(a), Long(b)) => Long(whole(operation, a, b)?),
                (Float(a), Float(b)) => Float(fraction(operation, a.into(), b.into()) as f32),
                (Double(a), Double(b)) => Double(fraction(operation, a, b)),
                _ => return None,
            }
        }
        INEG..ISHL => match last {
            Int(a) => Int(a.wrapping_neg()),
            Long(a) => Long(a.wrapping_neg()),
            Float(a) => Float(-a),
            Double(a) => Double(-a),
            _ => return None,
        },
        ISHL..I2L => {
            let (first, b) = (stack.pop()?, last.bits()?);
            let (a, width) = (first.bits()?, 32 * first.slots() as u32);
            let (shift, mask) = (b as u32 % width, u64::MAX >> (64 - width));
            let unsigned = ((a.cast_unsigned() & mask) >> shift).cast_signed();
            let bits = [a << shift, a >> shift, unsigned, a & b, a | b, a ^ b]
                [usize::from((opcode - ISHL) / 2)];
            if width == 64 { Long(bits) } else { Int(bits as i32) }
        }
        I2L..LCMP => cast(&last, *b"JFDIFDIJDIJFBCS".get(usize::from(opcode - I2L))?)?,
        _ => {
            let order = match (stack.pop()?, last) {
                (Long(a), Long(b)) => Some(a.cmp(&b)),
                (Float(a), Float(b)) => a.partial_cmp(&b),
                (Double(a), Double(b)) => a.partial_cmp(&b),
                _ => return None,
            };
            // Of each pair, the second takes NaN for greater.
            Int(order.map_or(if (opcode - LCMP).is_multiple_of(2) { 1 } else { -1 }, |order| {
                order as i32
            }))
        }
    })
}

/// To the kind with this descriptor. Rust's casts saturate and round as Java's do.
pub(crate) fn cast<O>(value: &Val<O>, kind: u8) -> Option<Val<O>> {
    let (int, long, float, double) = match *value {
        Int(it) => (it, it.into(), it as f32, it.into()),
        Long(it) => (it as i32, it, it as f32, it as f64),
        Float(it) => (it as i32, it as i64, it, it.into()),
        Double(it) => (it as i32, it as i64, it as f32, it),
        _ => return None,
    };
    Some(match kind {
        b'B' => Int((int as i8).into()),
        b'C' => Int((int as u16).into()),
        b'S' => Int((int as i16).into()),
        b'J' => Long(long),
        b'F' => Float(float),
        b'D' => Double(double),
        _ => Int(int),
    })
}

/// Whether the condition at this place among `eq`, `ne`, `lt`, `ge`, `gt` and `le` holds.
pub(crate) fn holds(condition: u8, order: Ordering) -> bool {
    let tests = [order.is_eq(), order.is_lt(), order.is_gt()];
    tests[usize::from(condition / 2)] == condition.is_multiple_of(2)
}

fn whole(operation: u8, a: i64, b: i64) -> Option<i64> {
    match operation {
        0 => Some(a.wrapping_add(b)),
        1 => Some(a.wrapping_sub(b)),
        2 => Some(a.wrapping_mul(b)),
        3 => (b != 0).then(|| a.wrapping_div(b)),
        _ => (b != 0).then(|| a.wrapping_rem(b)),
    }
}

fn fraction(operation: u8, a: f64, b: f64) -> f64 {
    [a + b, a - b, a * b, a / b, a % b][usize::from(operation)]
}
