//! A class that is put together from its parts, and then encoded.

mod pool;

pub use pool::ConstantPool;

/// A count or a size does not fit its place in the format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TooLarge;

impl std::fmt::Display for TooLarge {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("it is too large for a class file")
    }
}

impl std::error::Error for TooLarge {}

/// A class or an interface.
#[expect(missing_docs, reason = "these are the specification's items")]
pub struct ClassFile {
    pub minor_version: u16,
    pub major_version: u16,
    pub pool: ConstantPool,
    pub access_flags: u16,
    pub this_class: u16,
    pub super_class: u16,
    pub interfaces: Vec<u16>,
    pub fields: Vec<Member>,
    pub methods: Vec<Member>,
    pub attributes: Vec<Attribute>,
}

/// A field or a method.
#[expect(missing_docs, reason = "these are the specification's items")]
pub struct Member {
    pub access_flags: u16,
    pub name: u16,
    pub descriptor: u16,
    pub attributes: Vec<Attribute>,
}

/// The constant of an attribute's name, and its encoded body.
pub type Attribute = (u16, Vec<u8>);

/// The body of a method.
#[derive(Default)]
#[expect(missing_docs, reason = "these are the specification's items")]
pub struct Code {
    pub max_stack: u16,
    pub max_locals: u16,
    pub bytecodes: Vec<u8>,
    /// For each handler: the start and the end of what it protects, its own start, and its class.
    pub exception_table: Vec<[u16; 4]>,
    pub attributes: Vec<Attribute>,
}

/// Numbers as a class file has them.
pub fn encode_shorts(values: &[u16]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_be_bytes()).collect()
}

/// Encoded items, after their count.
pub fn encode_list<T>(
    items: &[T],
    encode: impl Fn(&T) -> Result<Vec<u8>, TooLarge>,
) -> Result<Vec<u8>, TooLarge> {
    let mut bytes = encode_shorts(&[items.len().try_into().map_err(|_| TooLarge)?]);
    items.iter().try_for_each(|item| encode(item).map(|item| bytes.extend(item)))?;
    Ok(bytes)
}

/// Rows of numbers, after their count.
pub fn encode_table<const N: usize>(rows: &[[u16; N]]) -> Result<Vec<u8>, TooLarge> {
    let count = rows.len().try_into().map_err(|_| TooLarge)?;
    Ok([encode_shorts(&[count]), encode_shorts(rows.as_flattened())].concat())
}

/// Bytes, after their 32-bit count.
pub(crate) fn encode_block(bytes: &[u8]) -> Result<Vec<u8>, TooLarge> {
    Ok([&u32::try_from(bytes.len()).map_err(|_| TooLarge)?.to_be_bytes(), bytes].concat())
}

/// Some numbers and then a table of attributes, which is the form of a member or a record's component.
pub fn encode_with(head: &[u16], attributes: &[Attribute]) -> Result<Vec<u8>, TooLarge> {
    let encode =
        |(name, body): &Attribute| Ok([encode_shorts(&[*name]), encode_block(body)?].concat());
    Ok([encode_shorts(head), encode_list(attributes, encode)?].concat())
}

impl Code {
    /// The body of its attribute.
    pub fn encode(&self) -> Result<Vec<u8>, TooLarge> {
        u16::try_from(self.bytecodes.len()).map_err(|_| TooLarge)?;
        let sizes = encode_shorts(&[self.max_stack, self.max_locals]);
        let (code, handlers) =
            (encode_block(&self.bytecodes)?, encode_table(&self.exception_table)?);
        Ok([sizes, code, handlers, encode_with(&[], &self.attributes)?].concat())
    }
}

impl ClassFile {
    /// The file.
    pub fn encode(self) -> Result<Vec<u8>, TooLarge> {
        let member =
            |it: &Member| encode_with(&[it.access_flags, it.name, it.descriptor], &it.attributes);
        let parts = [
            encode_shorts(&[
                0xCAFE,
                0xBABE,
                self.minor_version,
                self.major_version,
                self.pool.count(),
            ]),
            self.pool.into_bytes(),
            encode_shorts(&[self.access_flags, self.this_class, self.super_class]),
            encode_table(self.interfaces.as_chunks::<1>().0)?,
            encode_list(&self.fields, member)?,
            encode_list(&self.methods, member)?,
            encode_with(&[], &self.attributes)?,
        ];
        Ok(parts.concat())
    }
}
