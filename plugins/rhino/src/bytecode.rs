//! The few instructions of Rhino's interpreter that tell where a frame is.

use stackglot_sdk::Value;

/// `Icode_LINE` in 1.7, and from 1.8.
const LINE: [i8; 2] = [-26, -31];
/// `Icode_GENERATOR` in 1.7 and in 1.8.
const GENERATOR: [i64; 2] = [-62, -69];

/// A release series. Each keeps its frames in another way, and numbers its instructions anew.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Series {
    V1_7,
    V1_8,
    V1_9,
}

impl Series {
    /// `Token.RETURN`, `Token.RETURN_RESULT` and `Icode_RETUNDEF`.
    fn returns(self) -> [i8; 3] {
        match self {
            Self::V1_7 => [4, 65, -22],
            Self::V1_8 => [4, 70, -27],
            Self::V1_9 => [4, 71, -27],
        }
    }

    /// `Icode_TAIL_CALL`.
    fn tail_call(self) -> i8 {
        match self {
            Self::V1_7 => -55,
            Self::V1_8 | Self::V1_9 => -62,
        }
    }

    /// Whether a frame has returned, or a tail call has replaced it.
    pub(crate) fn has_ended(self, frame: Value) -> bool {
        let Some(&[op]) = frame.get("last_op").bytes() else { return false };
        let op = op.cast_signed();
        // A tail call into Java is an ordinary call, and is noted as one.
        let is_waiting = frame.get("saved_op").int() == Some(op.into());
        self.returns().contains(&op) || op == self.tail_call() && !is_waiting
    }
}

/// The operand of a line instruction. A frame that has not yet run one points elsewhere.
pub(crate) fn line(instruction: Value) -> Option<u32> {
    let &[op, high, low] = instruction.bytes()? else { return None };
    LINE.contains(&op.cast_signed()).then(|| u16::from_be_bytes([high, low]).into())
}

/// Whether a function with this first instruction is a generator.
pub(crate) fn starts_generator(op: i64) -> bool {
    GENERATOR.contains(&op)
}
