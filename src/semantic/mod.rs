//! Search by meaning: the embedding model, the vectors of passages, and the tool that ranks them.

#[cfg(feature = "semantic")]
pub mod embed;
#[cfg(not(feature = "semantic"))]
pub mod missing;
#[cfg(feature = "semantic")]
mod tool;
#[cfg(feature = "semantic")]
pub mod vectors;

#[cfg(not(feature = "semantic"))]
pub use self::missing::SemanticSearch;
#[cfg(feature = "semantic")]
pub use self::tool::SemanticSearch;
