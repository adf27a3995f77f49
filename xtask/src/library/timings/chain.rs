//! The longest chain of commands that had to wait for each other: no number of cores beats it.

use std::collections::HashMap;

use super::log::Edge;

#[derive(Clone, Default)]
struct Node {
    edge: Option<usize>,
    users: Vec<usize>,
    inputs_left: usize,
    /// The milliseconds of the longest chain that ends here. `before` is the previous node on it.
    length: u64,
    before: Option<usize>,
}

/// `graph` is the output of `ninja -t graph`. Returns indices into `edges`.
pub fn longest(graph: &str, edges: &[Edge]) -> Vec<usize> {
    let mut nodes = parse(graph, edges);
    measure(&mut nodes, edges);
    let last = (0..nodes.len()).max_by_key(|node| nodes[*node].length);
    let mut chain: Vec<usize> = std::iter::successors(last, |node| nodes[*node].before)
        .filter_map(|node| nodes[node].edge)
        .collect();
    chain.reverse();
    chain
}

fn parse(graph: &str, edges: &[Edge]) -> Vec<Node> {
    let by_output: HashMap<&str, usize> = edges
        .iter()
        .enumerate()
        .flat_map(|(index, edge)| edge.outputs.iter().map(move |output| (output.as_str(), index)))
        .collect();
    let mut nodes: Vec<Node> = Vec::new();
    let mut numbers = HashMap::new();
    for line in graph.lines() {
        let Some((id, rest)) = line.strip_prefix('"').and_then(|line| line.split_once("\" "))
        else {
            continue;
        };
        let mut number_of = |id| {
            *numbers.entry(id).or_insert_with(|| {
                nodes.push(Node::default());
                nodes.len() - 1
            })
        };
        let node = number_of(id);
        if let Some(user) =
            rest.strip_prefix("-> \"").and_then(|rest| rest.split('"').next()).map(number_of)
        {
            nodes[node].users.push(user);
            nodes[user].inputs_left += 1;
        } else if let Some(file) =
            rest.strip_prefix("[label=\"").and_then(|rest| rest.strip_suffix("\"]"))
        {
            nodes[node].edge = by_output.get(file).copied();
        }
    }
    nodes
}

/// Gives each node its `length` and `before`, once all its inputs have theirs.
fn measure(nodes: &mut [Node], edges: &[Edge]) {
    let mut ready: Vec<usize> =
        (0..nodes.len()).filter(|node| nodes[*node].inputs_left == 0).collect();
    while let Some(node) = ready.pop() {
        nodes[node].length += nodes[node].edge.map_or(0, |edge| edges[edge].milliseconds());
        let length = nodes[node].length;
        for number in std::mem::take(&mut nodes[node].users) {
            let user = &mut nodes[number];
            if length >= user.length {
                (user.length, user.before) = (length, Some(node));
            }
            user.inputs_left -= 1;
            if user.inputs_left == 0 {
                ready.push(number);
            }
        }
    }
}
