# Recorded from 79d251f.
native-smoke run --html page.html:
  exit: 0
  result:
    verdict: pass
    command: run
    release: v0.3.1
    file linux-x64: {checksum: pass, format: pass, max_size: pass, version: pass}
    case breaking: {verdict: pass, exits: '1'}
    case clean: {verdict: pass, exits: '0'}
    case missing-path: {verdict: pass, exits: '3'}
    case report-file: {verdict: pass, exits: '1'}
    case three-places: {verdict: pass, exits: '1'}
    case two-places: {verdict: pass, exits: '1'}
    case validate: {verdict: pass, exits: '0'}
    case warning: {verdict: pass, exits: '0'}
  junit: {}
  files: {page.html: 1}
native-smoke run --case breaking --variants:
  exit: 0
  result:
    verdict: pass
    command: run
    release: v0.3.1
    file linux-x64: {checksum: pass, format: pass, max_size: pass, version: pass}
    case breaking: {verdict: pass, exits: '1'}
    case breaking [two-copies]: {verdict: pass, exits: '1'}
    case breaking [three-copies]: {verdict: pass, exits: '1'}
    case breaking [many-copies]: {verdict: pass, exits: '1'}
    case breaking [large-report]: {verdict: pass, exits: '1'}
    case breaking [non-ascii-path]: {verdict: pass, exits: '1'}
    case breaking [odd-names]: {verdict: pass, exits: '1'}
    case breaking [crlf]: {verdict: pass, exits: '1'}
    case breaking [cr-only]: {verdict: pass, exits: '1'}
    case breaking [bom]: {verdict: pass, exits: '1'}
    case breaking [wide-text]: {verdict: pass, exits: '1'}
    case breaking [bad-bytes]: {verdict: pass, exits: '1'}
    case breaking [empty-file]: {verdict: pass, exits: '1'}
    case breaking [malformed-file]: {verdict: pass, exits: '1'}
    case breaking [no-home]: {verdict: pass, exits: '1'}
    case breaking [c-locale]: {verdict: pass, exits: '1'}
    case breaking [far-time-zone]: {verdict: pass, exits: '1'}
    case breaking [closed-pipe]: {verdict: pass, exits: None}
    case breaking [large-pages]: {verdict: skipped, exits: ''}
    case breaking [repeat]: {verdict: pass, exits: '1'}
  junit: {}
native-smoke run --case three-places:
  exit: 0
  result:
    format: 1
    harness: <str>
    started: <str>
    machine: {os: linux, arch: x64, cpu: <str>, cores: <int>, python: <str>}
    verdict: pass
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
        verdict: pass
        runs:
          '0': {exit_code: 1, seconds: <float>, passed: true}
        checks:
          crash: {verdict: pass, message: <str>, hint: <str>, step: null}
          exit-code: {verdict: pass, message: <str>, hint: <str>, step: null}
          json: {verdict: pass, message: <str>, hint: <str>, step: null}
          schema: {verdict: pass, message: <str>, hint: <str>, step: null}
          populated: {verdict: pass, message: <str>, hint: <str>, step: null}
          evidence: {verdict: pass, message: <str>, hint: <str>, step: null}
          findings: {verdict: pass, message: <str>, hint: <str>, step: null}
          expect: {verdict: pass, message: <str>, hint: <str>, step: null}
          output: {verdict: skipped, message: <str>, hint: <str>, step: null}
          side-effects: {verdict: pass, message: <str>, hint: <str>, step: null}
        description: One retired model, named in three places across two files
        case_sha256: 3cffe5bc330ab634e55110ba443d55c763bfd1a99ddb5ded9d21599a1474b732
        allow_flaky: false
        evidence: null
        rerun: ''
        cause: <str>
        kept: null
    checks: []
  junit:
    released.linux-x64.file: {checksum: passed, format: passed, max_size: passed, version: passed}
    released.linux-x64.host: {three-places: passed}
native-smoke run smoke.toml --case clean --jobs 1 --env all --platform linux-x64 --release latest:
  exit: 0
  result:
    verdict: pass
    command: run
    release: v0.3.1
    file linux-x64: {checksum: pass, format: pass, max_size: pass, version: pass}
    case clean: {verdict: pass, exits: '0'}
  junit: {}
