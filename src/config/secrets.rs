//! Keeps provider keys out of everything that a model, a log or the screen is shown.

#[derive(Clone, Default)]
pub struct Secrets {
    values: Vec<String>,
}

impl Secrets {
    /// Stands where a key was. A write that holds it is refused, or it would destroy the real key.
    pub const MASK: &str = concat!("[key hidden", " by myco]");

    pub fn mask(&self, text: &mut String) {
        for value in &self.values {
            if text.contains(value) {
                *text = text.replace(value, Self::MASK);
            }
        }
    }
}
