//! HotSpot's `ScopeValue`: where a compiled frame has one of its variables, at a call or a safepoint.

use crate::memory::Memory;
use crate::release::Layout;
use crate::scope_desc::{ScopeDesc, varint};
use stackglot_model::WalkEnd;
use stackglot_model::locals::Slot;

/// A reference as a frame has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Oop {
    /// An address.
    Wide(usize),
    /// A `narrowOop`.
    Narrow(u32),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ScopeValue {
    /// It is dead, or is an object that was never allocated.
    Gone,
    /// HotSpot's `Location`: a type in four bits, whether it is a register, and an offset in ints.
    Located(u32),
    Constant(i64),
    /// By its place among the `nmethod`'s, from 1. 0 is null.
    ConstantOop(u32),
}

/// The words of one compiled frame.
pub(crate) trait Storage {
    /// So many bytes, 4 or 8, at this offset from its stack pointer.
    fn stack(&self, offset: usize, bytes: usize) -> Option<u64>;
    /// By its `VMReg`.
    fn register(&self, number: usize) -> Option<u64>;
}

impl ScopeDesc {
    /// Its variables in slot order, up to one of an unknown form, after which the others cannot be found.
    pub(crate) fn values(
        &self,
        memory: &impl Memory,
        layout: &Layout,
    ) -> impl Iterator<Item = ScopeValue> {
        let (mut at, bias) = (self.locals, layout.blob.varint_bias);
        let count = if at == 0 { 0 } else { varint(memory, &mut at, bias).unwrap_or(0) };
        let mut number = move || varint(memory, &mut at, bias);
        (0..count.min(u16::MAX.into())).map_while(move |_| ScopeValue::read(&mut number).ok()?)
    }
}

impl ScopeValue {
    fn read(number: &mut impl FnMut() -> Result<u32, WalkEnd>) -> Result<Option<Self>, WalkEnd> {
        let signed = |zigzag: u32| (zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed();
        let long = |high: i64, low: u32| Self::Constant(high << 32 | i64::from(low));
        Ok(Some(match number()? {
            0 => Some(number()?).filter(|it| it & 0xf != 0).map_or(Self::Gone, Self::Located),
            1 => Self::Constant(signed(number()?).into()),
            2 => Self::ConstantOop(number()?),
            3 => {
                let low = signed(number()?).cast_unsigned();
                long(signed(number()?).into(), low)
            }
            4 => long(number()?.reverse_bits().into(), number()?.reverse_bits()),
            // An object that was never allocated, by its id.
            6 => number().map(|_| Self::Gone)?,
            _ => return Ok(None),
        }))
    }

    pub(crate) fn to_words(self) -> (u8, u64) {
        match self {
            Self::Gone => (0, 0),
            Self::Located(location) => (1, location.into()),
            Self::Constant(bits) => (2, bits.cast_unsigned()),
            Self::ConstantOop(index) => (3, index.into()),
        }
    }

    #[inline]
    pub(crate) fn of_words(tag: u8, word: u64) -> Self {
        match tag {
            1 => Self::Located(word as u32),
            2 => Self::Constant(word.cast_signed()),
            3 => Self::ConstantOop(word as u32),
            _ => Self::Gone,
        }
    }

    /// In a frame of this `nmethod`.
    #[inline]
    pub(crate) fn load(
        self,
        memory: &impl Memory,
        layout: &Layout,
        blob: usize,
        frame: &impl Storage,
    ) -> Slot<Oop> {
        let wide =
            |word: u64| if word == 0 { Slot::Null } else { Slot::Object(Oop::Wide(word as usize)) };
        let narrow = |word: u64| {
            if word as u32 == 0 { Slot::Null } else { Slot::Object(Oop::Narrow(word as u32)) }
        };
        let constant = |index: u32| {
            let oops = layout.blob.oops?.of(memory, blob).ok()?;
            memory.field(oops, (index as usize - 1) * 8).ok().filter(|it| *it != 0).map(wide)
        };
        let located = |location: u32| {
            let word = |bytes| match (location & 0x10 != 0, (location >> 5) as usize) {
                (true, number) => frame.register(number),
                (false, ints) => frame.stack(ints * 4, bytes),
            };
            let (normal, oop, int_in_long, long, double) = (1, 2, 3, 4, 6);
            match location & 0xf {
                kind if kind == normal || kind == int_in_long => {
                    word(4).map(|it| Slot::Bits((it as i32).into()))
                }
                kind if kind == long || kind == double => {
                    word(8).map(|it| Slot::Bits(it.cast_signed()))
                }
                kind if kind == oop => word(8).map(wide),
                kind if kind == layout.blob.narrow_oop => word(4).map(narrow),
                _ => None,
            }
        };
        let slot = match self {
            Self::Gone => None,
            Self::Located(location) => located(location),
            Self::Constant(bits) => Some(Slot::Bits(bits)),
            Self::ConstantOop(0) => Some(Slot::Null),
            Self::ConstantOop(index) => constant(index),
        };
        slot.unwrap_or(Slot::Gone)
    }
}
