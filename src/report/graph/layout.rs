//! Places a graph's boxes and routes its edges.
//!
//! Small graphs are layered by layout-rs, whose time grows much faster than the graph. Larger ones
//! stand in one column in the order of the text, with forward jumps in lanes on the right and
//! backward ones on the left.

use std::collections::BTreeMap;

use layout::core::base::Orientation;
use layout::core::format::{ClipHandle, RenderBackend};
use layout::core::geometry::{Point, Position};
use layout::core::style::StyleAttr;
use layout::std_shapes::shapes::{Arrow, Element, ShapeKind};
use layout::topo::layout::VisualGraph;

use super::Edge;

const LANES: usize = 24;
const LANE_WIDTH: f64 = 10.0;
const GAP: f64 = 26.0;
const MARGIN: f64 = 8.0;

pub(super) struct Layout {
    /// Each block's top left corner and size.
    pub boxes: Vec<(Point, Point)>,
    /// An edge's index, and its SVG path.
    pub paths: Vec<(usize, String)>,
    /// The corners of the whole drawing.
    pub bounds: (Point, Point),
}

impl Layout {
    /// A graph is layered if it has at most `most_layered` blocks, and twice as many edges.
    pub fn new(sizes: &[Point], edges: &[Edge], most_layered: usize) -> Self {
        let bounds = (Point::splat(f64::MAX), Point::splat(f64::MIN));
        let mut layout = Self { boxes: Vec::new(), paths: Vec::new(), bounds };
        if (2..=most_layered).contains(&sizes.len()) && edges.len() <= 2 * most_layered {
            layout.place_in_layers(sizes, edges);
        } else {
            layout.place_in_column(sizes, edges);
        }
        for (corner, size) in layout.boxes.clone() {
            layout.include(corner);
            layout.include(corner.add(size));
        }
        layout
    }

    fn include(&mut self, point: Point) {
        let (low, high) = &mut self.bounds;
        *low = Point::new(low.x.min(point.x - MARGIN), low.y.min(point.y - MARGIN));
        *high = Point::new(high.x.max(point.x + MARGIN), high.y.max(point.y + MARGIN));
    }

    fn place_in_layers(&mut self, sizes: &[Point], edges: &[Edge]) {
        let mut graph = VisualGraph::new(Orientation::TopToBottom);
        let element = |size| {
            let shape = ShapeKind::new_box("");
            let mut it =
                Element::create(shape, StyleAttr::simple(), Orientation::LeftToRight, size);
            it.pos = Position::new(Point::zero(), size, Point::zero(), Point::splat(GAP + MARGIN));
            it
        };
        let nodes: Vec<_> = sizes.iter().map(|&size| graph.add_node(element(size))).collect();
        // It turns round whichever edge closes a cycle, so back edges must come last.
        let (to_itself, mut order): (Vec<usize>, Vec<usize>) =
            (0..edges.len()).partition(|&index| edges[index].from == edges[index].to);
        order.sort_by_key(|&index| edges[index].is_back_edge);
        for index in order {
            let arrow = Arrow::simple_with_properties("", index.to_string());
            graph.add_edge(arrow, nodes[edges[index].from], nodes[edges[index].to]);
        }
        let mut curves = Curves::default();
        graph.do_it(false, false, false, &mut curves);
        for (&node, &size) in nodes.iter().zip(sizes) {
            self.boxes.push((graph.pos(node).center().sub(size.scale(0.5)), size));
        }
        for (index, points) in curves.0 {
            // Edges between the same two neighbours come back as one line.
            let Edge { from, to, .. } = edges[index];
            let is_twin = |edge: &&Edge| [(from, to), (to, from)].contains(&(edge.from, edge.to));
            let twins =
                if points.len() == 4 { edges[..index].iter().filter(is_twin).count() } else { 0 };
            let shift = Point::new(twins as f64 * 2.0 * MARGIN, 0.0);
            self.add_curve(index, points.into_iter().map(|point| point.add(shift)));
        }
        for index in to_itself {
            let (corner, size) = self.boxes[edges[index].from];
            let side = corner.add(Point::new(size.x, size.y / 2.0));
            let bend = [(0.0, 10.0), (GAP, 16.0), (GAP, -16.0), (0.0, -10.0)];
            self.add_curve(index, bend.into_iter().map(|(x, y)| side.add(Point::new(x, y))));
        }
    }

    fn add_curve(&mut self, edge: usize, points: impl Iterator<Item = Point>) {
        let mut path = String::new();
        for (position, point) in points.enumerate() {
            self.include(point);
            let command = ["M", "C"].get(position).unwrap_or(&" ");
            path += &format!("{command}{:.0} {:.0}", point.x, point.y);
        }
        self.paths.push((edge, path));
    }

    fn place_in_column(&mut self, sizes: &[Point], edges: &[Edge]) {
        let width = sizes.iter().map(|size| size.x).fold(0.0, f64::max);
        let mut top = 0.0;
        for size in sizes {
            self.boxes.push((Point::new(0.0, top), Point::new(width, size.y)));
            top += size.y + GAP;
        }
        // Short jumps take the inner lanes, so that nested ones do not cross.
        let mut order: Vec<usize> = (0..edges.len()).collect();
        order.sort_by_key(|&index| edges[index].from.abs_diff(edges[index].to));
        let (mut left, mut right) = (Lanes::default(), Lanes::default());
        for index in order {
            let Edge { from, to, .. } = edges[index];
            let (start, end) = (self.boxes[from].0.y + sizes[from].y, self.boxes[to].0.y);
            if to == from + 1 {
                self.paths.push((index, format!("M{:.0} {start:.0}V{end:.0}", width / 2.0)));
                continue;
            }
            let (side, turn) = match to > from {
                true => (width, width + right.take(from, to)),
                false => (0.0, -left.take(to, from)),
            };
            self.include(Point::new(turn, start));
            let (start, end) = (start - MARGIN, end + MARGIN);
            self.paths.push((index, format!("M{side:.0} {start:.0}H{turn:.0}V{end:.0}H{side:.0}")));
        }
    }
}

/// For each lane, the runs of blocks that its edges pass, as first and last.
#[derive(Default)]
struct Lanes([BTreeMap<usize, usize>; LANES]);

impl Lanes {
    /// The distance of the innermost free lane. When all are taken, edges share one beyond them.
    fn take(&mut self, first: usize, last: usize) -> f64 {
        let is_free = |runs: &BTreeMap<usize, usize>| {
            runs.range(..=last).next_back().is_none_or(|(_, &end)| end < first)
        };
        let lane = self.0.iter().position(is_free);
        if let Some(lane) = lane {
            self.0[lane].insert(first, last);
        }
        (lane.unwrap_or(LANES) + 2) as f64 * LANE_WIDTH
    }
}

/// Takes only the edges from layout-rs's drawing: each one's index, and its Bézier points.
#[derive(Default)]
struct Curves(Vec<(usize, Vec<Point>)>);

impl RenderBackend for Curves {
    fn draw_arrow(
        &mut self,
        path: &[(Point, Point)],
        _dashed: bool,
        (is_reversed, _): (bool, bool),
        _look: &StyleAttr,
        properties: Option<String>,
        _text: &str,
    ) {
        let (Some(index), [(start, control), rest @ ..]) =
            (properties.and_then(|index| index.parse().ok()), path)
        else {
            return;
        };
        // Each curve starts with the mirror image of the last one's final control point.
        let (mut points, mut control) = (vec![*start], *control);
        for &(approach, end) in rest {
            points.extend([control, approach, end]);
            control = end.add(end.sub(approach));
        }
        if is_reversed {
            points.reverse();
        }
        self.0.push((index, points));
    }

    fn draw_rect(
        &mut self,
        _: Point,
        _: Point,
        _: &StyleAttr,
        _: Option<String>,
        _: Option<ClipHandle>,
    ) {
    }

    fn draw_line(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>) {}

    fn draw_circle(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>) {}

    fn draw_text(&mut self, _: Point, _: &str, _: &StyleAttr) {}

    fn create_clip(&mut self, _: Point, _: Point, _: usize) -> ClipHandle {
        0
    }
}
