//! The parse tree, with each node's text at hand.

use std::ops::{ControlFlow, Range};

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

/// The parser reports progress every hundred operations. Recovery from errors can take many for each byte, so it is
/// stopped after one report for this many bytes, and a few to spare.
const BYTES_PER_REPORT: usize = 8;
const SPARE_REPORTS: usize = 100;

pub(super) fn parse(source: &str) -> Option<Tree> {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).expect("the grammar is built for this tree-sitter");
    let mut reports = 0..source.len() / BYTES_PER_REPORT + SPARE_REPORTS;
    let mut progress = |_: &ParseState| reports.next().map_or(ControlFlow::Break(()), |_| ControlFlow::Continue(()));
    let mut read = |offset: usize, _| source.as_bytes().get(offset..).unwrap_or_default();
    parser.parse_with_options(&mut read, None, Some(ParseOptions::new().progress_callback(&mut progress)))
}

#[derive(Clone, Copy)]
pub(super) struct Syntax<'a> {
    node: Node<'a>,
    source: &'a str,
}

impl<'a> Syntax<'a> {
    pub fn root(tree: &'a Tree, source: &'a str) -> Self {
        Self { node: tree.root_node(), source }
    }

    pub fn kind(self) -> &'a str {
        self.node.kind()
    }

    pub fn is_named(self) -> bool {
        self.node.is_named()
    }

    pub fn range(self) -> Range<usize> {
        self.node.byte_range()
    }

    pub fn text(self) -> &'a str {
        self.source_at(self.range())
    }

    pub fn source_at(self, range: Range<usize>) -> &'a str {
        self.source.get(range).unwrap_or_default()
    }

    /// Punctuation included, comments left out.
    pub fn children(self) -> Vec<Self> {
        let mut cursor = self.node.walk();
        let children = self.node.children(&mut cursor).filter(|node| node.kind() != "comment");
        children.map(|node| Self { node, ..self }).collect()
    }

    pub fn named_children(self) -> Vec<Self> {
        self.children().into_iter().filter(|child| child.is_named()).collect()
    }

    pub fn field(self, name: &str) -> Option<Self> {
        self.node.child_by_field_name(name).map(|node| Self { node, ..self })
    }

    pub fn fields(self, name: &str) -> Vec<Self> {
        self.node.children_by_field_name(name, &mut self.node.walk()).map(|node| Self { node, ..self }).collect()
    }
}
