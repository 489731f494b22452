//! Images and PDFs, which go to a model as they are and not as text.

use super::Image;

impl Image {
    pub fn is_pdf(&self) -> bool {
        self.media_type == "application/pdf"
    }
}
