//! An OpenTelemetry Collector, which writes what it has received to files.

use stackglot_tests::receiver::free_port;
use stackglot_tests::{Launch, Live, Scene, Signal, installed};

pub(crate) struct Collector {
    scene: Scene,
    port: u16,
    process: Option<Live>,
    /// Each has files of its own.
    runs: usize,
}

impl Collector {
    pub(crate) fn new() -> Self {
        let mut collector = Self { scene: Scene::new(), port: free_port(), process: None, runs: 0 };
        collector.start();
        collector
    }

    pub(crate) fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub(crate) fn start(&mut self) {
        let Self { port, runs, .. } = *self;
        let config = format!(
            "receivers: {{otlp: {{protocols: {{http: {{endpoint: '127.0.0.1:{port}'}}}}}}}}
exporters:
  file/logs: {{path: logs-{runs}, format: proto, flush_interval: 100ms}}
  file/profiles: {{path: profiles-{runs}, format: proto, flush_interval: 100ms}}
service:
  telemetry: {{metrics: {{level: none}}}}
  pipelines:
    logs: {{receivers: [otlp], exporters: [file/logs]}}
    profiles: {{receivers: [otlp], exporters: [file/profiles]}}
"
        );
        self.scene.write("config.yaml", config);
        let mut command = self.scene.plain(installed().join("collector/collector"));
        let mut process = command
            .args(["--config=config.yaml", "--feature-gates=service.profilesSupport"])
            .start();
        process.wait_for_stderr("Everything is ready");
        (self.process, self.runs) = (Some(process), runs + 1);
    }

    pub(crate) fn stop(&mut self, signal: Signal) {
        let process = self.process.take().expect("it is running");
        process.signal(signal);
        process.finish();
    }

    /// The messages of one signal, each of which follows its length.
    pub(crate) fn received(&self, signal: &str) -> Vec<Vec<u8>> {
        let mut all = Vec::new();
        for run in 0..self.runs {
            let file = std::fs::read(self.scene.path(format!("{signal}-{run}"))).unwrap();
            let mut rest = &file[..];
            while let Some((length, after)) = rest.split_first_chunk()
                && let Some((message, after)) =
                    after.split_at_checked(u32::from_be_bytes(*length) as usize)
            {
                all.push(message.to_vec());
                rest = after;
            }
        }
        all
    }
}
