//! Chooses how myco is linked, and prepares the MiniLM weights that the `semantic` feature bakes into it.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // A binary that can be loaded anywhere spends a quarter of its start, and 2 MiB, on relocations. The
    // heap, the stacks and the libraries are still placed at random. The small host has flags of its own.
    let is_linux = std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux");
    let is_static = std::env::var("CARGO_CFG_TARGET_FEATURE").is_ok_and(|list| list.contains("crt-static"));
    if cfg!(feature = "agent") && is_linux && !is_static {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
    #[cfg(feature = "semantic")]
    if let Err(error) = minilm::prepare() {
        for line in error.to_string().lines() {
            println!("cargo::error={line}");
        }
    }
}

#[cfg(feature = "semantic")]
#[path = "src/http/proxy_choice.rs"]
mod proxy_choice;

#[cfg(feature = "semantic")]
mod minilm {
    use std::path::{Path, PathBuf};
    use std::sync::Arc;
    use std::time::Duration;
    use std::{env, fs, process};

    use half::f16;
    use safetensors::tensor::TensorView;
    use safetensors::{Dtype, SafeTensors};
    use sha2::{Digest, Sha256};
    use ureq::ProxyProtocol;
    use ureq::tls::{RootCerts, TlsConfig};

    use crate::proxy_choice::{self, Destination};

    type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

    const HUB: &str = "https://huggingface.co";
    const REPOSITORY: &str = "sentence-transformers/all-MiniLM-L6-v2";
    const REVISION: &str = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41";
    const MAX_DOWNLOAD_BYTES: u64 = 100 << 20;

    const WEIGHTS: Source = Source {
        name: "model.safetensors",
        sha256: "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
    };
    const TOKENIZER: Source = Source {
        name: "tokenizer.json",
        sha256: "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037",
    };

    struct Source {
        name: &'static str,
        sha256: &'static str,
    }

    /// Leaves `weights.s` and `tokenizer.json` in `OUT_DIR` for src/semantic/embed/minilm/weights.rs.
    pub fn prepare() -> Result<()> {
        println!("cargo::rerun-if-env-changed=MYCO_MINILM_DIR");
        let out = PathBuf::from(env::var("OUT_DIR")?);
        let supplied = variable("MYCO_MINILM_DIR").map(PathBuf::from);
        let folder = supplied.clone().unwrap_or_else(|| cache_folder().unwrap_or_else(|| out.clone()));
        let obtain = |source: &Source| {
            let bytes = if supplied.is_some() { source.read(&folder) } else { source.fetch_once(&folder) };
            bytes.map_err(|cause| advice(&cause.to_string()))
        };

        fs::write(out.join(TOKENIZER.name), obtain(&TOKENIZER)?)?;
        // rustc does not watch what the assembler reads, so other weights must get another name.
        let halved = out.join(format!("{}.f16.safetensors", &WEIGHTS.sha256[..16]));
        write_half_precision(&obtain(&WEIGHTS)?, &halved)?;
        fs::write(out.join("weights.s"), assembly(&halved)?)?;
        // Tests and benchmarks compare with the stock model at full precision.
        println!("cargo::rustc-env=MINILM_ORIGINALS={}", folder.display());
        Ok(())
    }

    fn advice(cause: &str) -> String {
        format!(
            "Semantic search needs the MiniLM model: {cause}\n\
             To supply it, save {} and {} from {HUB}/{REPOSITORY}/tree/{REVISION}\n\
             in a folder, and build again with MYCO_MINILM_DIR=/path/to/that/folder\n\
             To leave it out, build with --no-default-features --features agent,index",
            WEIGHTS.name, TOKENIZER.name
        )
    }

    fn variable(name: &str) -> Option<String> {
        env::var(name).ok().filter(|value| !value.is_empty())
    }

    /// Outside `target`, so that it outlives `cargo clean` and serves `cargo install` too.
    fn cache_folder() -> Option<PathBuf> {
        let home_cache = || Some(env::home_dir()?.join(".cache"));
        let cache = variable("XDG_CACHE_HOME").map(PathBuf::from).or_else(home_cache)?;
        let folder = cache.join("myco/all-MiniLM-L6-v2");
        fs::create_dir_all(&folder).ok().map(|()| folder)
    }

    impl Source {
        fn read(&self, folder: &Path) -> Result<Vec<u8>> {
            let path = folder.join(self.name);
            let bytes = fs::read(&path).map_err(Into::into).and_then(|bytes| self.verify(bytes));
            bytes.map_err(|error| format!("cannot use {}: {error}", path.display()).into())
        }

        fn fetch_once(&self, cache: &Path) -> Result<Vec<u8>> {
            if let Ok(bytes) = self.read(cache) {
                return Ok(bytes);
            }
            // Some mirrors serve only `main`. The checksum is what is trusted.
            let bytes = self.download(REVISION).or_else(|error| self.download("main").or(Err(error)))?;
            let partial = cache.join(format!("{}.{}", self.name, process::id()));
            fs::write(&partial, &bytes)
                .and_then(|()| fs::rename(&partial, cache.join(self.name)))
                .map_err(|error| format!("cannot write to {}: {error}", cache.display()))?;
            Ok(bytes)
        }

        fn download(&self, revision: &str) -> Result<Vec<u8>> {
            let hub = variable("HF_ENDPOINT").unwrap_or_else(|| HUB.into());
            let url = format!("{}/{REPOSITORY}/resolve/{revision}/{}", hub.trim_end_matches('/'), self.name);
            let get = || {
                let mut body = agent(&url)?.get(&url).call()?.into_body();
                self.verify(body.with_config().limit(MAX_DOWNLOAD_BYTES).read_to_vec()?)
            };
            get().map_err(|error| format!("cannot download {url}: {error}").into())
        }

        fn verify(&self, bytes: Vec<u8>) -> Result<Vec<u8>> {
            let found: String = Sha256::digest(&bytes).iter().map(|byte| format!("{byte:02x}")).collect();
            if found != self.sha256 {
                return Err(format!("its SHA-256 is {found}, not {}", self.sha256).into());
            }
            Ok(bytes)
        }
    }

    /// Trusts the system's roots, as a company proxy needs.
    fn agent(url: &str) -> Result<ureq::Agent> {
        #[expect(deprecated, reason = "ring has no post-quantum key exchange, but is far lighter to build")]
        let crypto = Arc::new(rustls::crypto::ring::default_provider());
        let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier);
        let tls = tls.unversioned_rustls_crypto_provider(crypto);
        let config = ureq::Agent::config_builder()
            .tls_config(tls.build())
            .proxy(proxy_for(url)?)
            .timeout_resolve(Some(Duration::from_secs(15)))
            .timeout_connect(Some(Duration::from_secs(15)))
            .timeout_per_read(Some(Duration::from_secs(120)));
        Ok(config.build().into())
    }

    /// Left to itself, ureq prefers `ALL_PROXY` to `HTTPS_PROXY`, and misreads many a `NO_PROXY`.
    fn proxy_for(url: &str) -> Result<Option<ureq::Proxy>> {
        let uri: ureq::http::Uri = url.parse()?;
        let is_https = uri.scheme_str() == Some("https");
        let host = uri.host().unwrap_or_default().trim_matches(['[', ']']).to_ascii_lowercase();
        let port = uri.port_u16().unwrap_or(if is_https { 443 } else { 80 });
        let destination = Destination { is_https, host: &host, port };
        let Some((name, value)) = proxy_choice::choose(&destination, variable) else { return Ok(None) };
        match ureq::Proxy::new(value.trim()) {
            Ok(proxy) if matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https) => {
                Ok(Some(proxy))
            }
            _ => Err(format!("{name} is not an http:// or https:// proxy").into()),
        }
    }

    fn write_half_precision(original: &[u8], path: &Path) -> Result<()> {
        let original = SafeTensors::deserialize(original)?;
        let halved: Vec<_> = original
            .iter()
            .filter(|(name, tensor)| tensor.dtype() == Dtype::F32 && !name.starts_with("pooler."))
            .map(|(name, tensor)| (name, tensor.shape().to_vec(), halve(tensor.data())))
            .collect();
        let mut views = Vec::new();
        for (name, shape, bytes) in &halved {
            views.push((*name, TensorView::new(Dtype::F16, shape.clone(), bytes.as_flattened())?));
        }
        Ok(fs::write(path, safetensors::serialize(views, None)?)?)
    }

    fn halve(floats: &[u8]) -> Vec<[u8; 2]> {
        let (floats, _) = floats.as_chunks();
        floats.iter().map(|float| f16::from_f32(f32::from_le_bytes(*float)).to_le_bytes()).collect()
    }

    /// Has the assembler copy the file in. `include_bytes!` would drag 45 MB through every
    /// compilation, and every run of clippy.
    fn assembly(file: &Path) -> Result<String> {
        let apple = env::var("CARGO_CFG_TARGET_VENDOR")? == "apple";
        let (section, prefix) = if apple { ("__TEXT,__const", "_") } else { (".rodata.minilm,\"a\"", "") };
        let path = file.as_os_str().as_encoded_bytes();
        let escaped: String = path.iter().map(|byte| format!("\\{byte:03o}")).collect();
        let length = fs::metadata(file)?.len();
        Ok(format!(
            ".pushsection {section}\n\
             .globl {prefix}MINILM_WEIGHTS, {prefix}MINILM_WEIGHTS_LENGTH\n\
             .balign 8\n\
             {prefix}MINILM_WEIGHTS_LENGTH: .quad {length}\n\
             {prefix}MINILM_WEIGHTS: .incbin \"{escaped}\"\n\
             .popsection\n"
        ))
    }
}
