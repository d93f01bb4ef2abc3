//! Turns a core module into a component.

use crate::abi;
use std::borrow::Cow;
use wasmparser::{Parser, Payload};
use wit_component::{ComponentEncoder, StringEncoding};
use wit_parser::Resolve;

type Error = Box<dyn std::error::Error + Send + Sync>;

pub(crate) fn componentize(bytes: &[u8]) -> Result<Cow<'_, [u8]>, Error> {
    if Parser::is_component(bytes) {
        return Ok(Cow::Borrowed(bytes));
    }
    let mut module = bytes.to_vec();
    if let Some(world) = missing_world(bytes)? {
        let mut resolve = Resolve::default();
        resolve.push_str("plugin.wit", abi::WIT)?;
        let package = resolve.push_str("module.wit", &world)?;
        let world = resolve.select_world(&[package], None)?;
        wit_component::embed_component_metadata(
            &mut module,
            &resolve,
            world,
            StringEncoding::UTF8,
        )?;
    }
    Ok(Cow::Owned(ComponentEncoder::default().validate(true).module(&module)?.encode()?))
}

/// For a module that was written without a bindings generator, and so carries no types: the world
/// of the interfaces that it exports.
fn missing_world(module: &[u8]) -> wasmparser::Result<Option<String>> {
    let mut exported = Vec::new();
    for payload in Parser::new(0).parse_all(module) {
        match payload? {
            Payload::CustomSection(section) if section.name().starts_with("component-type") => {
                return Ok(None);
            }
            Payload::ExportSection(exports) => {
                for export in exports {
                    exported.extend(export?.name.split_once('#').map(|(interface, _)| interface));
                }
            }
            _ => {}
        }
    }
    let imports = abi::IMPORTS.map(|name| format!("import {};", abi::interface(name))).concat();
    let exports: String = (abi::EXPORTS.map(abi::interface).iter())
        .filter(|interface| exported.contains(&interface.as_str()))
        .map(|interface| format!("export {interface};"))
        .collect();
    Ok(Some(format!("package stackglot:module; world module {{ {imports} {exports} }}")))
}
