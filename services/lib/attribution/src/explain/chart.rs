//! SHAP values as bars, in SVG.

use maud::html;
use spoor_types::malware::Explanation;

use super::Summary;

const WIDTH: f32 = 900.0;
/// Labels end here, and bars have the rest but for room for their numbers.
const LABELS: f32 = 400.0;
const BARS: f32 = 420.0;
const ROW: f32 = 22.0;
const HEADING: f32 = 64.0;

pub struct Panel {
    title: String,
    subtitle: String,
    bars: Vec<(String, f32)>,
}

impl Panel {
    pub fn of_sample(sha256: &str, explanation: &Explanation) -> Self {
        let mut explanation = explanation.clone();
        explanation.shorten(12);
        let Explanation { group, base, prediction, contributions, .. } = explanation;
        Self {
            title: format!("Probability of {group}: from {base:.2} to {prediction:.2}"),
            subtitle: sha256.to_owned(),
            bars: contributions.into_iter().map(|each| (each.evidence, each.value)).collect(),
        }
    }

    pub fn of_summary(summary: &Summary) -> [Self; 2] {
        [("Relations", &summary.relations), ("Pieces of evidence", &summary.evidence)].map(|(title, all)| Self {
            title: title.into(),
            subtitle: format!("Mean absolute SHAP value over {} samples", summary.samples),
            bars: all.iter().map(|each| (each.name.clone(), each.mean_magnitude)).collect(),
        })
    }

    fn height(&self) -> f32 {
        HEADING + ROW * self.bars.len() as f32
    }
}

/// One below the other.
pub fn chart(panels: &[Panel]) -> String {
    // XML has no way to write most control characters.
    let text = |text: &str| spoor_types::printable(&format!("{text:.64}")).replace(|c| c >= '\u{fffe}', " ");
    let top = |index: usize| panels[..index].iter().map(Panel::height).sum::<f32>();
    let height = top(panels.len()) + ROW;
    let markup = html! {
        svg xmlns="http://www.w3.org/2000/svg" width=(WIDTH) height=(height) font-family="sans-serif" font-size="12" {
            rect width="100%" height="100%" fill="white" {}
            @for (index, panel) in panels.iter().enumerate() {
                @let (least, most) = panel.bars.iter().fold((0.0_f32, 1e-6_f32), |(a, b), bar| (a.min(bar.1), b.max(bar.1)));
                @let place = |value: f32| LABELS + 10.0 + BARS * (value - least) / (most - least);
                g transform={ "translate(0 " (top(index)) ")" } {
                    text x="16" y="30" font-size="15" font-weight="bold" { (text(&panel.title)) }
                    text x="16" y="48" fill="#666" { (text(&panel.subtitle)) }
                    @for (row, (label, value)) in panel.bars.iter().enumerate() {
                        @let (y, from, to) = (HEADING + ROW * row as f32, place(value.min(0.0)), place(value.max(0.0)));
                        text x=(LABELS) y=(y + 12.0) text-anchor="end" { (text(label)) }
                        rect x=(from) y=(y) width=(to - from) height="16" fill=(if *value < 0.0 { "#2b6cb0" } else { "#c53030" }) {}
                        text x=(to + 6.0) y=(y + 12.0) fill="#444" { (format!("{value:+.3}")) }
                    }
                    line x1=(place(0.0)) x2=(place(0.0)) y1=(HEADING - 4.0) y2=(panel.height()) stroke="#888" {}
                }
            }
        }
    };
    markup.into_string()
}
