//! Draws charts. Series differ in their markers as well as their colours.

use plotters::{coord::types::RangedCoordf64, prelude::*};

use crate::{
    chart::{Chart, Series, XAxis},
    text::micros,
};

const SIZE: (u32, u32) = (960, 400);
const CHARACTERS_ACROSS: usize = 130;
const MARKERS: [&str; 5] = ["●", "▲", "✕", "○", "△"];

/// The page's colours change with its theme, so the chart is drawn in placeholders for them.
const COLOURS: [&str; 7] =
    ["series-0", "series-1", "series-2", "series-3", "series-4", "ink", "rule"];
const INK: RGBColor = placeholder(5);
const RULE: RGBColor = placeholder(6);

const fn placeholder(index: usize) -> RGBColor {
    RGBColor(1, 2, index as u8)
}

type Canvas<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;
type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

/// A band is cut off at this many times the highest point, so that it cannot flatten the curve.
const MOST_BAND_HEIGHT: f64 = 1.3;

impl Chart {
    pub(super) fn svg(&self) -> Result<String, askama::Error> {
        let mut svg = String::new();
        self.draw(&SVGBackend::with_string(&mut svg, SIZE).into_drawing_area())
            .map_err(askama::Error::custom)?;
        let themed = |svg: String, (index, name)| {
            svg.replace(&format!("\"#0102{index:02X}\""), &format!("\"var(--{name})\""))
        };
        Ok(COLOURS.into_iter().enumerate().fold(svg, themed))
    }

    /// For each named series: its number in the page's palette, its marker and its name.
    pub(super) fn legend(&self) -> Vec<(usize, &str, &str)> {
        let entries = self
            .series
            .iter()
            .zip(MARKERS)
            .enumerate()
            .filter(|(_, (series, _))| !series.name.is_empty());
        entries.map(|(index, (series, marker))| (index, marker, &*series.name)).collect()
    }

    fn draw(&self, area: &DrawingArea<SVGBackend, plotters::coord::Shift>) -> Drawn {
        let points =
            self.series.iter().flat_map(|series| &series.points).map(|&point| self.placed(point));
        let (x_range, y_range) = match &self.x {
            XAxis::Labels(labels) => {
                let highest_point = points.map(|(_, y)| y).fold(1e-3, f64::max);
                let highest_band =
                    self.band.iter().map(|(_, [_, high])| *high).fold(highest_point, f64::max);
                let top = highest_band.min(highest_point * MOST_BAND_HEIGHT) * 1.08;
                (-0.5..labels.len() as f64 - 0.5, 0.0..top)
            }
            XAxis::Times => {
                let (least, most) = points
                    .flat_map(<[f64; 2]>::from)
                    .fold((f64::MAX, f64::MIN), |(least, most), log| {
                        (least.min(log), most.max(log))
                    });
                (least.floor()..most.floor() + 1.0, least.floor()..most.floor() + 1.0)
            }
        };
        let mut canvas = ChartBuilder::on(area)
            .margin(14)
            .margin_right(36)
            .x_label_area_size(48)
            .y_label_area_size(84)
            .build_cartesian_2d(x_range.clone(), y_range)?;
        self.draw_axes(&mut canvas, x_range.end - x_range.start)?;
        if matches!(self.x, XAxis::Times) {
            canvas.draw_series(LineSeries::new(
                [x_range.start, x_range.end].map(|log| (log, log)),
                INK.mix(0.5),
            ))?;
        }
        if !self.band.is_empty() {
            let outline = self
                .band
                .iter()
                .map(|&(x, [low, _])| (x, low))
                .chain(self.band.iter().rev().map(|&(x, [_, high])| (x, high)));
            canvas.draw_series([Polygon::new(
                outline.collect::<Vec<_>>(),
                placeholder(0).mix(0.2),
            )])?;
        }
        for (index, series) in self.series.iter().enumerate().take(MARKERS.len()) {
            self.draw_series(&mut canvas, index, series)?;
        }
        let best = self.best.map(|point| {
            EmptyElement::at(point)
                + Circle::new((0, 0), 9, INK.stroke_width(2))
                + Text::new("best", (-13, 16), ("sans-serif", 17).into_font().color(&INK))
        });
        canvas.draw_series(best)?;
        area.present()
    }

    fn draw_axes(&self, canvas: &mut Canvas, x_extent: f64) -> Drawn {
        let power =
            |log: &f64| if log.fract() == 0.0 { micros(10f64.powf(*log)) } else { String::new() };
        let x_label = |x: &f64| match &self.x {
            XAxis::Labels(labels) if x.fract() == 0.0 => {
                labels.get(*x as usize).cloned().unwrap_or_default()
            }
            XAxis::Labels(_) => String::new(),
            XAxis::Times => power(x),
        };
        let y_label = |y: &f64| match self.x {
            XAxis::Labels(_) if *y == 0.0 => "0".into(),
            XAxis::Labels(_) => micros(*y),
            XAxis::Times => power(y),
        };
        let ticks = match &self.x {
            XAxis::Labels(labels) => {
                let longest = labels.iter().map(|label| label.chars().count()).max().unwrap_or(0);
                (labels.len() + 1).min(CHARACTERS_ACROSS / (longest + 2)).max(2)
            }
            XAxis::Times => x_extent as usize + 1,
        };
        let font = ("sans-serif", 15).into_font().color(&INK);
        let mut mesh = canvas.configure_mesh();
        mesh.x_labels(ticks)
            .y_labels(if matches!(self.x, XAxis::Times) { ticks } else { 8 })
            .max_light_lines(0);
        mesh.x_label_formatter(&x_label)
            .y_label_formatter(&y_label)
            .x_desc(&self.x_title)
            .y_desc(self.y_title);
        mesh.label_style(font).axis_style(INK).bold_line_style(RULE).draw()
    }

    fn draw_series(&self, canvas: &mut Canvas, index: usize, series: &Series) -> Drawn {
        let colour = placeholder(index);
        let points = series.points.iter().map(|&point| self.placed(point));
        if series.joined {
            canvas.draw_series(LineSeries::new(points.clone(), colour.stroke_width(2)))?;
        }
        let style = if index < 2 { colour.mix(0.85).filled() } else { colour.stroke_width(2) };
        match index {
            0 | 3 => {
                canvas.draw_series(points.map(|point| Circle::new(point, 4 + index as i32, style)))
            }
            1 | 4 => canvas.draw_series(
                points.map(|point| TriangleMarker::new(point, 6 + index as i32, style)),
            ),
            _ => canvas.draw_series(points.map(|point| Cross::new(point, 5, style))),
        }
        .map(drop)
    }

    fn placed(&self, (x, y): (f64, f64)) -> (f64, f64) {
        match self.x {
            XAxis::Labels(_) => (x, y),
            XAxis::Times => (x.max(1e-3).log10(), y.max(1e-3).log10()),
        }
    }
}
