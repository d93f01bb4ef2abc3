//! Stacks merged into a call tree for each trigger, in bounded memory.

use super::{
    Amount, Kind, Limits, OTHER, Span, Symbol, SymbolId, Symbols, rank, root_note, subject,
};
use foldhash::HashMap;
use stackglot_model::{Record, Trigger};
use std::collections::BTreeMap;
use std::sync::Arc;

const NO_PARENT: u32 = u32::MAX;

/// What a format tells stacks apart by, beside their functions.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub(crate) lines: bool,
    /// Every record's subject is a leaf, and not only the class of an allocation or a lock.
    pub(crate) subjects: bool,
    /// A record's labels are a node, below all of its frames.
    pub(crate) labels: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Node {
    parent: u32,
    /// Most nodes have one child, which then needs no entry in the map. Zero if there is none.
    first_child: u32,
    pub(crate) symbol: SymbolId,
    /// Zero if it is not known.
    pub(crate) line: u32,
    pub(crate) trigger: Trigger,
    /// There may have been more events than `own` has.
    pub(crate) at_least: bool,
    /// Of the stacks that end here.
    pub(crate) own: Amount,
}

impl Node {
    fn new(parent: u32, symbol: SymbolId, line: u32, trigger: Trigger) -> Self {
        let (first_child, at_least, own) = Default::default();
        Self { parent, first_child, symbol, line, trigger, at_least, own }
    }

    /// A trigger's root has none, and is no frame.
    pub(crate) fn parent(&self) -> Option<usize> {
        (self.parent != NO_PARENT).then_some(self.parent as usize)
    }
}

pub(crate) struct Tree {
    pub(crate) symbols: Symbols,
    /// A parent comes before its children.
    pub(crate) nodes: Vec<Node>,
    /// Each trigger's root and total, in the order in which they are shown.
    pub(crate) roots: Vec<(usize, Amount)>,
    pub(crate) span: Span,
    /// Those that are not the first.
    children: HashMap<(u32, SymbolId, u32), u32>,
    /// The last record's labels, and their JSON.
    labels: (Arc<BTreeMap<String, String>>, Arc<str>),
    shape: Shape,
    limits: Limits,
}

impl Tree {
    pub(crate) fn new(shape: Shape, limits: Limits) -> Self {
        let (symbols, nodes, roots, span, children, labels) = Default::default();
        Self { symbols, nodes, roots, span, children, labels, shape, limits }
    }

    pub(crate) fn add(&mut self, record: &Record) {
        let (trigger, amount) = (record.trigger, Amount::of(record));
        let mut node = self.root(trigger, amount);
        if self.shape.labels && !record.labels.is_empty() {
            if self.labels.0 != record.labels {
                let json = serde_json::json!(record.labels).to_string();
                self.labels = (record.labels.clone(), json.into());
            }
            let symbol = self.symbols.intern(Symbol::of_text(Kind::Labels, self.labels.1.clone()));
            node = self.child(node, symbol, 0);
        }
        if let Some(note) = root_note(record) {
            node = self.text_child(node, Kind::Note, note);
        }
        for frame in record.frames.iter().rev() {
            let line = frame.line.filter(|_| self.shape.lines).unwrap_or(0);
            let symbol = self.symbols.of_frame(frame);
            node = self.child(node, symbol, line);
        }
        let shows_subject = self.shape.subjects || trigger.is_of_objects();
        if let Some(subject) = subject(record).filter(|_| shows_subject) {
            node = self.text_child(node, Kind::Subject, subject);
        }
        self.nodes[node as usize].own += amount;
        self.nodes[node as usize].at_least |= record.at_least;
        self.span.include(record.time);

        if self.nodes.len() > self.limits.nodes || self.symbols.bytes() > self.limits.names {
            self.prune();
            while self.symbols.bytes() > self.limits.names / 2 && self.prune() {}
        }
    }

    /// Its nodes stay, with nothing in them, until room is needed.
    pub(crate) fn forget(&mut self, trigger: Trigger) {
        let roots = self.roots.iter_mut().filter(|(root, _)| self.nodes[*root].trigger == trigger);
        roots.for_each(|(_, total)| *total = Amount::default());
        let nodes = self.nodes.iter_mut().filter(|node| node.trigger == trigger);
        nodes.for_each(|node| node.own = Amount::default());
    }

    fn root(&mut self, trigger: Trigger, amount: Amount) -> u32 {
        let rank_of = |&(root, _): &(usize, Amount)| rank(self.nodes[root].trigger);
        let place = self.roots.binary_search_by_key(&rank(trigger), rank_of).unwrap_or_else(|at| {
            let symbol = self.symbols.of_text(Kind::Note, &format!("[{}]", trigger.name()));
            self.roots.insert(at, (self.nodes.len(), Amount::default()));
            self.nodes.push(Node::new(NO_PARENT, symbol, 0, trigger));
            at
        });
        self.roots[place].1 += amount;
        self.roots[place].0 as u32
    }

    fn text_child(&mut self, parent: u32, kind: Kind, text: &str) -> u32 {
        let symbol = self.symbols.of_text(kind, text);
        self.child(parent, symbol, 0)
    }

    #[inline]
    fn child(&mut self, parent: u32, symbol: SymbolId, line: u32) -> u32 {
        let Node { first_child, trigger, .. } = self.nodes[parent as usize];
        let (first, new) = (&self.nodes[first_child as usize], self.nodes.len() as u32);
        let child = match first_child {
            0 => new,
            _ if (first.symbol, first.line) == (symbol, line) => return first_child,
            _ => *self.children.entry((parent, symbol, line)).or_insert(new),
        };
        if child == new {
            self.nodes.push(Node::new(parent, symbol, line, trigger));
            self.nodes[parent as usize].first_child =
                if first_child == 0 { new } else { first_child };
        }
        child
    }

    /// Keeps at most the hottest third of the nodes. The others become an `[other]` below the last
    /// caller that is kept, so that code which turns hot later still finds room. Returns whether the
    /// tree is smaller.
    fn prune(&mut self) -> bool {
        let (shares, before) = (self.shares(), self.nodes.len());
        let threshold = *shares.clone().select_nth_unstable_by(before / 3, |a, b| b.total_cmp(a)).1;

        // For each old node: its new place, or that of the last caller that is kept.
        let mut places = Vec::<u32>::with_capacity(before);
        let (mut kept, mut folded) = (0, HashMap::<u32, Amount>::default());
        self.children.clear();
        for (index, share) in shares.into_iter().enumerate() {
            let mut node = Node { first_child: 0, ..self.nodes[index] };
            if let Some(parent) = node.parent() {
                node.parent = places[parent];
                if share <= threshold {
                    *folded.entry(node.parent).or_default() += node.own;
                    places.push(node.parent);
                    continue;
                }
                match &mut self.nodes[node.parent as usize].first_child {
                    first @ 0 => *first = kept,
                    _ => _ = self.children.insert((node.parent, node.symbol, node.line), kept),
                }
            }
            self.nodes[kept as usize] = node;
            places.push(kept);
            kept += 1;
        }
        self.nodes.truncate(kept as usize);
        self.roots.iter_mut().for_each(|(root, _)| *root = places[*root] as usize);
        let other = self.symbols.of_text(Kind::Note, OTHER);
        for (parent, amount) in folded {
            let node = self.child(parent, other, 0);
            self.nodes[node as usize].own += amount;
        }
        self.symbols.keep_only(self.nodes.iter().map(|node| node.symbol));
        self.nodes.len() < before
    }

    /// Each node's part of its trigger's total, its callees included.
    fn shares(&self) -> Vec<f32> {
        let mut shares = vec![0.0; self.nodes.len()];
        for (index, node) in self.nodes.iter().enumerate().rev() {
            shares[index] += node.own.share_of(self.total(node.trigger)) as f32;
            if let Some(parent) = node.parent() {
                shares[parent] += shares[index];
            }
        }
        shares
    }

    pub(crate) fn total(&self, trigger: Trigger) -> Amount {
        let root = self.roots.iter().find(|(root, _)| self.nodes[*root].trigger == trigger);
        root.map_or(Amount::default(), |&(_, total)| total)
    }

    /// The frames from `node` outwards.
    pub(crate) fn stack<'a>(&'a self, node: &'a Node) -> impl Iterator<Item = &'a Node> {
        std::iter::successors(Some(node), |node| Some(&self.nodes[node.parent()?]))
            .filter(|node| node.parent().is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Decoder;
    use stackglot_model::{Frame, Function};

    #[test]
    fn a_tree_stays_within_its_limit_and_keeps_its_totals_and_its_hot_stacks() {
        let limits = Limits { nodes: 300, ..Limits::SINK };
        let mut tree = Tree::new(Shape { lines: true, subjects: true, labels: false }, limits);
        let mut record =
            Decoder::default().decode(br#"{"v":1,"trigger":"cpu","frames":[]}"#).unwrap();
        let function = Function::java("f".into(), None);
        let frame =
            |line| Frame { function: function.clone(), line: Some(line), unresolved: false };
        for number in 1..=3000 {
            let lines = if number % 3 == 0 { [9000; 3] } else { [number, number % 50, number % 7] };
            record.frames = lines.into_iter().map(frame).collect();
            record.trigger = [Trigger::Cpu, Trigger::Mark][number as usize % 2];
            tree.add(&record);
            assert!(tree.nodes.len() <= limits.nodes);
        }
        for trigger in [Trigger::Cpu, Trigger::Mark] {
            let nodes = || tree.nodes.iter().filter(|node| node.trigger == trigger);
            assert_eq!(nodes().map(|node| node.own.count).sum::<u64>(), 1500);
            let hot = nodes().filter(|node| node.line == 9000);
            assert_eq!(hot.map(|node| node.own.count).collect::<Vec<_>>(), [0, 0, 500]);
        }
    }
}
