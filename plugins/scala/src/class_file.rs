//! Finds a class's methods and constants, and decodes only those that are asked for.

/// A parsed class file. It borrows the bytes.
pub(crate) struct ClassFile<'a> {
    /// Each starts with its tag.
    constants: Vec<&'a [u8]>,
    /// The arguments of each bootstrap method.
    bootstraps: Vec<&'a [u8]>,
    /// With slashes.
    pub(crate) name: &'a [u8],
    pub(crate) methods: Vec<Body<'a>>,
}

/// A method that the class declares.
pub(crate) struct Body<'a> {
    pub(crate) name: &'a [u8],
    pub(crate) descriptor: &'a [u8],
    pub(crate) code: &'a [u8],
    pub(crate) lowest_line: Option<usize>,
}

/// A method that code refers to.
#[derive(Clone, Copy)]
pub(crate) struct Target<'a> {
    /// With slashes.
    pub(crate) class: &'a [u8],
    pub(crate) name: &'a [u8],
    pub(crate) descriptor: &'a [u8],
}

const TEXT: u8 = 1;
const METHOD_HANDLE: u8 = 15;

impl<'a> ClassFile<'a> {
    /// Nothing, if the bytes are not a class file.
    pub(crate) fn parse(bytes: &'a [u8]) -> Option<Self> {
        let mut file = Reader(bytes.strip_prefix(b"\xCA\xFE\xBA\xBE")?);
        file.take(4)?;
        let constants = file.constants()?;
        let mut class = Self { constants, bootstraps: Vec::new(), name: &[], methods: Vec::new() };
        file.take(2)?;
        class.name = class.class_name(file.short()?)?;
        file.take(2)?;
        file.table(2)?;
        for _field in 0..file.short()? {
            file.take(6)?;
            class.attribute(&mut file, b"")?;
        }
        for _method in 0..file.short()? {
            let body = class.body(&mut file)?;
            class.methods.push(body);
        }
        let mut table = class.attribute(&mut file, b"BootstrapMethods")?;
        for _ in 0..table.short().unwrap_or(0) {
            table.take(2)?;
            class.bootstraps.push(table.table(2)?);
        }
        Some(class)
    }

    pub(crate) fn method(&self, name: &str, descriptor: &str) -> Option<&Body<'a>> {
        let wanted = (name.as_bytes(), descriptor.as_bytes());
        self.methods.iter().find(|body| (body.name, body.descriptor) == wanted)
    }

    /// The method that an ordinary call's constant names.
    pub(crate) fn target(&self, index: usize) -> Option<Target<'a>> {
        let (_, mut reference) = self.constant(index)?;
        let class = self.class_name(reference.short()?)?;
        let (_, mut member) = self.constant(reference.short()?)?;
        let (name, descriptor) = (self.text(member.short()?)?, self.text(member.short()?)?);
        Some(Target { class, name, descriptor })
    }

    /// The body of the lambda that an `invokedynamic` constant makes.
    pub(crate) fn lambda(&self, index: usize) -> Option<Target<'a>> {
        let (_, mut site) = self.constant(index)?;
        let mut arguments = Reader(self.bootstraps.get(site.short()?)?);
        loop {
            if let (METHOD_HANDLE, mut handle) = self.constant(arguments.short()?)? {
                handle.take(1)?;
                return self.target(handle.short()?);
            }
        }
    }

    fn body(&self, file: &mut Reader<'a>) -> Option<Body<'a>> {
        file.take(2)?;
        let (name, descriptor) = (self.text(file.short()?)?, self.text(file.short()?)?);
        let mut body = Body { name, descriptor, code: &[], lowest_line: None };
        let mut code = self.attribute(file, b"Code")?;
        if code.take(4).is_some() {
            body.code = code.sized()?;
            code.table(8)?;
            let lines = self.attribute(&mut code, b"LineNumberTable")?.table(4).unwrap_or_default();
            body.lowest_line = lines.chunks(4).map(|entry| number(&entry[2..])).min();
        }
        Some(body)
    }

    /// Reads a list of attributes, and gives the one of this name: empty if there is none.
    fn attribute(&self, file: &mut Reader<'a>, wanted: &[u8]) -> Option<Reader<'a>> {
        (0..file.short()?).try_fold(Reader(&[]), |found, _| {
            let (name, bytes) = (self.text(file.short()?)?, file.sized()?);
            Some(if name == wanted { Reader(bytes) } else { found })
        })
    }

    fn constant(&self, index: usize) -> Option<(u8, Reader<'a>)> {
        let (&tag, rest) = self.constants.get(index)?.split_first()?;
        Some((tag, Reader(rest)))
    }

    fn text(&self, index: usize) -> Option<&'a [u8]> {
        self.constant(index).filter(|(tag, _)| *tag == TEXT)?.1.table(1)
    }

    fn class_name(&self, index: usize) -> Option<&'a [u8]> {
        self.text(self.constant(index)?.1.short()?)
    }
}

/// A big-endian number.
pub(crate) fn number(bytes: &[u8]) -> usize {
    bytes.iter().fold(0, |number, &byte| number << 8 | usize::from(byte))
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, size: usize) -> Option<&'a [u8]> {
        self.0.split_off(..size)
    }

    fn short(&mut self) -> Option<usize> {
        self.take(2).map(number)
    }

    /// A count, and then that many entries of one size.
    fn table(&mut self, entry_size: usize) -> Option<&'a [u8]> {
        let count = self.short()?;
        self.take(count * entry_size)
    }

    /// A size of four bytes, and then that many bytes.
    fn sized(&mut self) -> Option<&'a [u8]> {
        let size = number(self.take(4)?);
        self.take(size)
    }

    fn constants(&mut self) -> Option<Vec<&'a [u8]>> {
        let count = self.short()?;
        let mut constants: Vec<&[u8]> = Vec::with_capacity(count);
        constants.push(&[]);
        while constants.len() < count {
            let size = match *self.0.first()? {
                TEXT => 3 + number(self.0.get(1..3)?),
                7 | 8 | 16 | 19 | 20 => 3,
                METHOD_HANDLE => 4,
                3 | 4 | 9..=12 | 17 | 18 => 5,
                5 | 6 => 9,
                _ => return None,
            };
            let constant = self.take(size)?;
            constants.push(constant);
            // A long or a double takes two places.
            if matches!(constant[0], 5 | 6) {
                constants.push(&[]);
            }
        }
        Some(constants)
    }
}
