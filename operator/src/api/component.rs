//! The services that make up a tenant's detector.

/// One of a tenant's Deployments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Component {
    Ingest,
    Graph,
    Inference,
    Gpu,
    Correlation,
}

impl Component {
    pub const ALL: [Self; 5] = [Self::Ingest, Self::Graph, Self::Inference, Self::Gpu, Self::Correlation];
    /// A tenant detects without GPU pods, and not without any of these.
    pub const ESSENTIAL: [Self; 4] = [Self::Ingest, Self::Graph, Self::Inference, Self::Correlation];
    pub const STATEFUL: [Self; 2] = [Self::Graph, Self::Correlation];

    pub fn name(self) -> &'static str {
        match self {
            Self::Ingest => "ingest",
            Self::Graph => "graph",
            Self::Inference => "inference",
            Self::Gpu => "inference-gpu",
            Self::Correlation => "correlation",
        }
    }

    /// Whether it serves the inference protocol, on a processor or a GPU.
    pub fn is_inference(self) -> bool {
        matches!(self, Self::Inference | Self::Gpu)
    }

    pub fn uses_nats(self) -> bool {
        !self.is_inference()
    }

    pub fn uses_model(self) -> bool {
        self == Self::Graph || self.is_inference()
    }
}
