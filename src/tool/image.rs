//! Images and PDFs, which go to a model as they are and not as text.

use anyhow::{Result, ensure};
use base64::Engine;
use imagesize::ImageType;
use serde::{Deserialize, Serialize};

const PDF: &str = "application/pdf";

/// An image or a PDF. It may still be too large for a model: the agent sees to that.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Image {
    pub media_type: String,
    pub base64: String,
}

impl Image {
    /// The largest file that is taken for one.
    pub const MAX_BYTES: usize = 16 << 20;

    /// `None` unless `bytes` begin like a PNG, JPEG, GIF, WebP or PDF.
    pub fn recognise(bytes: &[u8]) -> Result<Option<Self>> {
        let Some(media_type) = Self::media_type_of(bytes) else { return Ok(None) };
        if media_type != PDF {
            let has_size = imagesize::blob_size(bytes).is_ok_and(|size| size.width.max(size.height) > 0);
            ensure!(has_size, "the image is damaged: it states no size. Save it again");
        }
        let base64 = base64::engine::general_purpose::STANDARD.encode(bytes);
        Ok(Some(Self { media_type: media_type.into(), base64 }))
    }

    fn media_type_of(bytes: &[u8]) -> Option<&'static str> {
        match imagesize::image_type(bytes) {
            Ok(ImageType::Png) => Some("image/png"),
            Ok(ImageType::Jpeg) => Some("image/jpeg"),
            Ok(ImageType::Gif) => Some("image/gif"),
            Ok(ImageType::Webp) => Some("image/webp"),
            _ if bytes.starts_with(b"%PDF-") => Some(PDF),
            _ => None,
        }
    }

    pub fn is_pdf(&self) -> bool {
        self.media_type == PDF
    }
}
