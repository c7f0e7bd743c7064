//! Any network's parameters, and their file: safetensors, with a text of the owner's in the metadata.

use std::collections::{BTreeMap, HashMap};

use rand::Rng;
use safetensors::{Dtype, SafeTensorError, SafeTensors, tensor::TensorView};

use crate::network::{Initial, Request};

const METADATA_KEY: &str = "spoor";

/// By name.
pub type Parameters = BTreeMap<String, Parameter>;

#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    pub columns: usize,
    pub values: Vec<f32>,
}

impl Parameter {
    /// Its value before training.
    pub fn initial(request: &Request, rng: &mut impl Rng) -> Self {
        let bound = (3.0 / request.rows as f32).sqrt();
        let value = |_| match request.initial {
            Initial::Random => rng.random_range(-bound..bound),
            Initial::Constant(value) => value,
        };
        Self { columns: request.columns, values: (0..request.rows * request.columns).map(value).collect() }
    }
}

pub struct ParameterFile<'a> {
    tensors: SafeTensors<'a>,
    /// `None` in a file that Spoor did not write.
    pub metadata: Option<String>,
}

impl<'a> ParameterFile<'a> {
    pub fn write(parameters: &Parameters, metadata: String) -> Result<Vec<u8>, SafeTensorError> {
        let data: Vec<Vec<u8>> =
            parameters.values().map(|p| p.values.iter().flat_map(|v| v.to_le_bytes()).collect()).collect();
        let mut views = Vec::new();
        for ((name, parameter), data) in parameters.iter().zip(&data) {
            let dimensions = vec![parameter.values.len() / parameter.columns, parameter.columns];
            views.push((name, TensorView::new(Dtype::F32, dimensions, data)?));
        }
        safetensors::serialize(views, Some(HashMap::from([(METADATA_KEY.to_owned(), metadata)])))
    }

    pub fn read(bytes: &'a [u8]) -> Result<Self, SafeTensorError> {
        let (_, header) = SafeTensors::read_metadata(bytes)?;
        let metadata = header.metadata().as_ref().and_then(|map| map.get(METADATA_KEY)).cloned();
        Ok(Self { tensors: SafeTensors::deserialize(bytes)?, metadata })
    }

    /// `None` if it is missing, misshapen or not finite.
    pub fn parameter(&self, request: &Request) -> Option<Parameter> {
        (self.tensors.tensor(&request.name).ok())
            .filter(|tensor| tensor.dtype() == Dtype::F32 && tensor.shape() == [request.rows, request.columns])
            .map(|tensor| tensor.data().as_chunks().0.iter().map(|&b| f32::from_le_bytes(b)).collect::<Vec<_>>())
            .filter(|values| values.iter().all(|value| value.is_finite()))
            .map(|values| Parameter { columns: request.columns, values })
    }
}
