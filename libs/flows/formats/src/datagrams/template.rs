//! Template records, and the walk over the data records that they describe.

use super::{
    Protocol,
    layout::{Element, Layout, Role, VARIABLE_LENGTH},
    wire::{Cursor, Slot},
};

/// A template as it came, which is what is compared.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Definition {
    pub options: bool,
    /// Version 9 numbers its scope fields apart from other elements, so these leading fields mean nothing here.
    pub foreign_scopes: u16,
    pub fields: Vec<u8>,
}

/// Reads one template record. `Some(None)` is a withdrawal, which RFC 7011 says to ignore over UDP.
pub fn parse(protocol: Protocol, options: bool, set: &mut Cursor) -> Option<Option<(u16, Definition)>> {
    let (id, first) = (set.u16()?, set.u16()?);
    let (count, foreign_scopes) = match (protocol, options) {
        (Protocol::Netflow9, true) => (first / 4 + set.u16()? / 4, first / 4),
        (_, true) if first > 0 => set.u16().map(|_scopes| (first, 0))?,
        _ => (first, 0),
    };
    let start = set.0;
    for _ in 0..count {
        element(protocol, set)?;
    }
    let fields = start[..start.len() - set.0.len()].to_vec();
    match (id, count) {
        (_, 0) => Some(None),
        (256.., _) => Some(Some((id, Definition { options, foreign_scopes, fields }))),
        _ => None,
    }
}

fn element(protocol: Protocol, fields: &mut Cursor) -> Option<Element> {
    let (id, length) = (fields.u16()?, fields.u16()?);
    // Version 9 has no enterprise numbers, and vendors use ids with the top bit set as they are.
    Some(match protocol {
        Protocol::Ipfix if id & 0x8000 != 0 => Element { id: id & 0x7fff, enterprise: fields.u32()?, length },
        _ => Element { id, enterprise: 0, length },
    })
}

pub struct Template {
    pub definition: Definition,
    pub layout: Layout,
    /// The length of a record, taking one byte for each field of variable length.
    pub least_length: usize,
    /// Only for templates with fields of variable length. Fields of no length are left out, so that the walk over a
    /// set takes no more steps than the set has bytes.
    pub steps: Vec<(u16, Option<Role>)>,
}

impl Template {
    pub fn compile(protocol: Protocol, definition: Definition) -> Option<Self> {
        let mut fields = Cursor(&definition.fields);
        let mut elements: Vec<Element> = std::iter::from_fn(|| element(protocol, &mut fields)).collect();
        for scope in elements.iter_mut().take(definition.foreign_scopes.into()) {
            scope.id = 0;
        }
        elements.retain(|element| element.length > 0);
        let (layout, roles) = Layout::compile(&elements);
        let lengths = elements.iter().map(|element| element.length);
        let least_length =
            lengths.clone().map(|length| if length == VARIABLE_LENGTH { 1 } else { usize::from(length) }).sum();
        let varies = lengths.clone().any(|length| length == VARIABLE_LENGTH);
        let steps = if varies { lengths.zip(roles).collect() } else { Vec::new() };
        (least_length > 0).then_some(Self { definition, layout, least_length, steps })
    }

    pub fn memory(&self) -> usize {
        size_of::<Self>() + 2 * self.definition.fields.len() + 128
    }

    pub fn holds_flows(&self) -> bool {
        let has = |role| self.layout.has(role);
        !self.definition.options
            && (has(Role::Src) && has(Role::Dst) || has(Role::EthernetSection) || has(Role::IpSection))
    }

    /// Points `layout` at the fields of the variable-length record at the start of `bytes`, and returns its length.
    pub fn locate(&self, bytes: &[u8], layout: &mut Layout) -> Option<usize> {
        let mut rest = Cursor(bytes);
        for (length, role) in &self.steps {
            let length = match *length {
                VARIABLE_LENGTH => match rest.u8()? {
                    255 => rest.u16()?,
                    short => short.into(),
                },
                fixed => fixed,
            };
            if let Some(role) = role {
                layout.slots[*role as usize] = Slot { offset: (bytes.len() - rest.0.len()) as u16, length };
            }
            rest.bytes(length.into())?;
        }
        Some(bytes.len() - rest.0.len())
    }
}
