//! Reads a function's Lua 5.2 bytecode, to find the name by which it calls another.

use stackglot_sdk::Value;
use std::borrow::Cow;

const MOVE: u32 = 0;
const LOAD_NIL: u32 = 4;
const GET_UPVALUE: u32 = 5;
const GET_GLOBAL: u32 = 6;
const GET_TABLE: u32 = 7;
const SET_GLOBAL: u32 = 8;
const SET_UPVALUE: u32 = 9;
const SET_TABLE: u32 = 10;
const METHOD: u32 = 12;
const JUMP: u32 = 23;
const TEST: u32 = 27;
const CALL: u32 = 29;
const TAIL_CALL: u32 = 30;
const RETURN: u32 = 31;
const ITERATE: u32 = 34;
const SET_LIST: u32 = 36;
const EXTRA: u32 = 39;
/// In an operand: it is a constant, and no register.
const CONSTANT: u32 = 1 << 8;
/// By opcode, from `METHOD` on: the metamethod that it may call.
const METAMETHODS: [&str; 15] = [
    "__index", "__add", "__sub", "__mul", "__div", "__mod", "__pow", "__unm", "", "__len",
    "__concat", "", "__eq", "__lt", "__le",
];

/// What the plan has copied of a `Prototype`.
#[derive(Clone, Copy)]
pub(crate) struct Prototype<'a>(pub(crate) Value<'a>);

/// An opcode and its operands A, B and C.
type Instruction = [u32; 4];

/// Lua's strings are bytes.
pub(crate) fn text(string: Value<'_>) -> Option<Cow<'_, str>> {
    string.bytes().map(String::from_utf8_lossy)
}

impl<'a> Prototype<'a> {
    /// A chunk that was loaded from a string has that whole string for its name, unless it was given another.
    pub(crate) fn source(self) -> Option<Cow<'a, str>> {
        let source = self.0.get("source");
        let (bytes, is_cut) = (source.bytes()?, source.is_cut());
        Some(match bytes {
            [b'@' | b'=', name @ ..] => String::from_utf8_lossy(name),
            _ if is_cut || bytes.iter().any(|it| b"\n(=\x1b".contains(it)) => "[string]".into(),
            _ => String::from_utf8_lossy(bytes),
        })
    }

    /// 0 for a whole chunk.
    pub(crate) fn first_line(self) -> Option<i64> {
        self.0.get("first_line").int()
    }

    pub(crate) fn line(self, pc: usize) -> Option<u32> {
        self.0.get("lines").int_at(pc)?.try_into().ok().filter(|line| *line > 0)
    }

    /// The names of its first registers, at an instruction.
    pub(crate) fn locals(self, pc: usize) -> impl Iterator<Item = Cow<'a, str>> {
        let is_past =
            move |local: &Value, end: &str| local.get(end).int().is_some_and(|it| it <= pc as i64);
        let begun = self.0.get("locals").items().take_while(move |it| is_past(it, "start"));
        begun
            .filter(move |it| !is_past(it, "end"))
            .map(|it| text(it.get("name")).unwrap_or_default())
    }

    /// What the instruction at `pc` calls the function that it is running.
    pub(crate) fn callee(self, pc: usize) -> Option<Cow<'a, str>> {
        let [opcode, register, ..] = decode(self.0.get("code").int_at(pc)?);
        let name = match opcode {
            CALL => return self.name_in(register, pc),
            ITERATE => "for iterator",
            GET_GLOBAL | GET_TABLE => "__index",
            SET_GLOBAL | SET_TABLE => "__newindex",
            _ => {
                METAMETHODS.get(opcode.checked_sub(METHOD)? as usize).filter(|it| !it.is_empty())?
            }
        };
        Some(name.into())
    }

    fn name_in(self, register: u32, pc: usize) -> Option<Cow<'a, str>> {
        if let Some(local) = self.locals(pc).nth(register as usize) {
            return Some(local);
        }
        match self.last_store(register, pc).filter(|_| !self.0.get("locals").is_cut())? {
            (at, [MOVE, to, from, _]) if from < to => self.name_in(from, at),
            (_, [GET_UPVALUE, _, index, _]) => {
                text(self.0.get("upvalues").items().nth(index as usize)?.get("name"))
            }
            (_, [GET_GLOBAL | GET_TABLE | METHOD, _, _, key]) if key & CONSTANT != 0 => {
                let name =
                    self.0.get("constants").items().nth((key - CONSTANT) as usize)?.get("text");
                text(name).filter(|_| !name.is_cut())
            }
            _ => None,
        }
    }

    /// The instruction that has put a value in a register, and where it is. `None` if a jump may have passed it.
    fn last_store(self, register: u32, pc: usize) -> Option<(usize, Instruction)> {
        let (mut found, mut jumps_to) = (None, 0);
        for (at, word) in self.0.get("code").items().take(pc).enumerate() {
            let instruction @ [opcode, a, b, c] = decode(word.int()?);
            let stores = match opcode {
                JUMP => {
                    let target = (at + 1 + (b << 9 | c) as usize).checked_sub(0x1_ffff);
                    jumps_to = jumps_to.max(target.filter(|it| *it <= pc).unwrap_or(0));
                    false
                }
                LOAD_NIL => (a..=a + b).contains(&register),
                ITERATE => register >= a + 2,
                CALL | TAIL_CALL => register >= a,
                SET_GLOBAL | SET_UPVALUE | SET_TABLE | 24..=TEST | RETURN | SET_LIST | EXTRA => {
                    false
                }
                _ => register == a,
            };
            if stores {
                found = (at >= jumps_to).then_some((at, instruction));
            }
        }
        found
    }
}

fn decode(word: i64) -> Instruction {
    let word = word as u32;
    [word & 0x3f, word >> 6 & 0xff, word >> 23, word >> 14 & 0x1ff]
}
