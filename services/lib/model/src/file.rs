//! Weight files: safetensors, with the model card as JSON in the metadata.

use std::collections::{BTreeMap, HashMap};

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use safetensors::{Dtype, SafeTensorError, SafeTensors, tensor::TensorView};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{
    ModelCard, Operating, Shape,
    features::{EdgeFeature, HostFeature},
    network::{Initial, Network, Request},
};

const FORMAT: u32 = 1;
const METADATA_KEY: &str = "spoor";

#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    #[error("not a safetensors file: {0}")]
    Safetensors(#[from] SafeTensorError),
    #[error("the file has no Spoor model card; weights come from `spoor train`")]
    NoCard,
    #[error("the model card is unreadable: {0}")]
    Card(#[from] serde_json::Error),
    #[error("the weights have format {0}, and this Spoor reads format {FORMAT}; upgrade Spoor")]
    Format(u32),
    #[error("the weights were trained on other features than this Spoor computes; train them again")]
    Features,
    #[error("the model card's shape is impossible")]
    Shape,
    #[error("parameter {0} is missing, misshapen or not finite")]
    Parameter(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    pub columns: usize,
    pub values: Vec<f32>,
}

/// A card and a complete set of weights that fit it.
#[derive(Clone, Debug)]
pub struct Model {
    card: ModelCard,
    parameters: BTreeMap<String, Parameter>,
    bytes: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
struct Metadata<Card> {
    format: u32,
    features: Vec<String>,
    card: Card,
}

fn feature_names() -> Vec<String> {
    HostFeature::NAMES.iter().chain(EdgeFeature::NAMES).map(ToString::to_string).collect()
}

impl Model {
    /// The weights inside the binary, trained on the simulator alone.
    pub fn shipped() -> Result<Self, ModelError> {
        Self::from_bytes(include_bytes!("../weights/compact.safetensors"))
    }

    /// Random weights that name nobody.
    pub fn untrained(shape: Shape, seed: u64) -> Result<Self, ModelError> {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut parameters = BTreeMap::new();
        Network::build(shape, &mut |request: Request| {
            let bound = (3.0 / request.rows as f32).sqrt();
            let value = |_| match request.initial {
                Initial::Random => rng.random_range(-bound..bound),
                Initial::Constant(value) => value,
            };
            let values = (0..request.rows * request.columns).map(value).collect();
            parameters.insert(request.name, Parameter { columns: request.columns, values });
            Ok::<_, ModelError>(())
        })?;
        Self::new(shape, Operating::silent(), parameters)
    }

    pub fn new(
        shape: Shape,
        operating: Operating,
        parameters: BTreeMap<String, Parameter>,
    ) -> Result<Self, ModelError> {
        let card = ModelCard { digest: String::new(), shape, operating };
        let metadata = serde_json::to_string(&Metadata { format: FORMAT, features: feature_names(), card })?;
        let data: Vec<Vec<u8>> =
            parameters.values().map(|p| p.values.iter().flat_map(|v| v.to_le_bytes()).collect()).collect();
        let mut views = Vec::new();
        for ((name, parameter), data) in parameters.iter().zip(&data) {
            let dimensions = vec![parameter.values.len() / parameter.columns, parameter.columns];
            views.push((name, TensorView::new(Dtype::F32, dimensions, data)?));
        }
        Self::from_bytes(&safetensors::serialize(views, Some(HashMap::from([(METADATA_KEY.to_owned(), metadata)])))?)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, ModelError> {
        let (_, header) = SafeTensors::read_metadata(bytes)?;
        let text = header.metadata().as_ref().and_then(|map| map.get(METADATA_KEY)).ok_or(ModelError::NoCard)?;
        let metadata: Metadata<serde_json::Value> = serde_json::from_str(text)?;
        if metadata.format != FORMAT {
            return Err(ModelError::Format(metadata.format));
        }
        if metadata.features != feature_names() {
            return Err(ModelError::Features);
        }
        let mut card: ModelCard = serde_json::from_value(metadata.card)?;
        card.digest = format!("sha256:{:x}", Sha256::digest(bytes));
        let shape = card.shape;
        let divides = |width: usize| width > 0 && width.is_multiple_of(shape.heads);
        if !divides(shape.graph_width)
            || !divides(shape.temporal_width)
            || shape.feed_forward * shape.temporal_layers == 0
        {
            return Err(ModelError::Shape);
        }

        let tensors = SafeTensors::deserialize(bytes)?;
        let mut parameters = BTreeMap::new();
        Network::build(shape, &mut |request: Request| {
            let values = tensors
                .tensor(&request.name)
                .ok()
                .filter(|tensor| tensor.dtype() == Dtype::F32 && tensor.shape() == [request.rows, request.columns])
                .map(|tensor| tensor.data().as_chunks().0.iter().map(|&b| f32::from_le_bytes(b)).collect::<Vec<_>>())
                .filter(|values| values.iter().all(|value| value.is_finite()))
                .ok_or_else(|| ModelError::Parameter(request.name.clone()))?;
            parameters.insert(request.name, Parameter { columns: request.columns, values });
            Ok::<_, ModelError>(())
        })?;
        Ok(Self { card, parameters, bytes: bytes.to_vec() })
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.bytes.clone()
    }

    pub fn card(&self) -> &ModelCard {
        &self.card
    }

    /// The same weights with other thresholds and calibration.
    pub fn with_operating(self, operating: Operating) -> Result<Self, ModelError> {
        Self::new(self.card.shape, operating, self.parameters)
    }

    pub fn parameters(&self) -> &BTreeMap<String, Parameter> {
        &self.parameters
    }

    /// The network, with each parameter turned into a back end's matrix.
    pub fn network<M, E>(&self, mut load: impl FnMut(&str, &Parameter) -> Result<M, E>) -> Result<Network<M>, E> {
        Network::build(self.card.shape, &mut |request: Request| load(&request.name, &self.parameters[&request.name]))
    }
}
