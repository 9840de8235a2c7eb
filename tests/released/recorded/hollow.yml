# Recorded from 79d251f.
native-smoke run --case three-places:
  exit: 1
  prints: {reachability-metadata.json: true, native-smoke run . --case three-places --keep-temp: true}
  result:
    format: 1
    harness: <str>
    started: <str>
    machine: {os: linux, arch: x64, cpu: <str>, cores: <int>, python: <str>}
    verdict: fail
    command: run
    suite: released
    suite_sha256: 13f3d79132381d3f6a99cbbdb4d6b2be69e562e75221e434b409482a842899a2
    source: github:example/specimen
    release: v0.3.1
    artifacts:
      '0':
        platform: linux-x64
        asset: tool
        sha256: <str>
        checks:
          checksum: {verdict: pass, message: <str>, hint: <str>, step: null}
          format: {verdict: pass, message: <str>, hint: <str>, step: null}
          max_size: {verdict: pass, message: <str>, hint: <str>, step: null}
          version: {verdict: pass, message: <str>, hint: <str>, step: null}
        size: <int>
        facts:
          format: ELF
          size: <int>
          architectures: [x64]
          problem: null
          is_library: false
          is_inert: false
          other_system: null
          packed: false
          packer: null
          libraries: []
          system_libraries: [libc.so.6]
          shipped_libraries: []
          search_paths: []
          passes_on_search_paths: true
          static: false
          loader: /lib64/ld-linux-x86-64.so.2
          libc: glibc
          min_glibc: '2.14'
          glibc_symbols: <dict>
          min_glibcxx: null
          min_macos: null
          macos_by_architecture: {}
          signature_problem: null
          cpu_features: {}
          isa_level: null
          graalvm: null
          fallback: false
          heap_alignment: null
          native_files: []
        installed: {}
    cases:
      '0':
        case: three-places
        platform: linux-x64
        env: host
        variant: null
        emulated: false
        verdict: fail
        runs:
          '0': {exit_code: 1, seconds: <float>, passed: false}
        checks:
          crash: {verdict: pass, message: <str>, hint: <str>, step: null}
          exit-code: {verdict: pass, message: <str>, hint: <str>, step: null}
          json: {verdict: pass, message: <str>, hint: <str>, step: null}
          populated: {verdict: fail, message: <str>, hint: <str>, step: null}
          schema: {verdict: fail, message: <str>, hint: <str>, step: null}
          evidence: {verdict: skipped, message: <str>, hint: <str>, step: null}
          findings: {verdict: fail, message: <str>, hint: <str>, step: null}
          expect: {verdict: fail, message: <str>, hint: <str>, step: null}
          output: {verdict: skipped, message: <str>, hint: <str>, step: null}
          side-effects: {verdict: pass, message: <str>, hint: <str>, step: null}
        description: One retired model, named in three places across two files
        case_sha256: 3cffe5bc330ab634e55110ba443d55c763bfd1a99ddb5ded9d21599a1474b732
        allow_flaky: false
        evidence:
          command: [<scratch>/tool, match, <scratch>/repo, --format, json, --today, '2026-09-24']
          stdout: "[\n  {}\n]\n"
          stderr: ''
          report_file: null
          sources:
            app.py:
              path: app.py
              text: 'MODEL = "dall-e-2"

                '
              cited: []
              expected: [1]
            jobs/thumbs.py:
              path: jobs/thumbs.py
              text: 'SMALL = "dall-e-2"

                SIZE = 256

                LARGE = "dall-e-2"

                '
              cited: []
              expected: [1, 3]
        rerun: native-smoke run . --case three-places --keep-temp
        cause: <str>
        kept: null
    checks: []
  junit:
    released.linux-x64.file: {checksum: passed, format: passed, max_size: passed, version: passed}
    released.linux-x64.host: {three-places: failure populated}
native-smoke run --case warning --case clean:
  exit: 1
  result:
    verdict: fail
    command: run
    release: v0.3.1
    file linux-x64: {checksum: pass, format: pass, max_size: pass, version: pass}
    case clean: {verdict: pass, exits: '0'}
    case warning: {verdict: fail, exits: '0', populated: fail, schema: fail, findings: fail, expect: fail}
  junit:
    released.linux-x64.host: {warning: failure populated}
