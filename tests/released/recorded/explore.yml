# Recorded from 79d251f.
native-smoke explore --dry-run:
  exit: 0
  prints: {--strict: true, --publish: true}
native-smoke explore:
  exit: 1
  result:
    verdict: fail
    command: explore
    release: v1.2.3
    file linux-x64: {format: warn}
    case one: {verdict: pass, exits: '0'}
    case one [--quiet]: {verdict: pass, exits: '0'}
    case one [--strict]: {verdict: fail, exits: '101', crash: fail}
    case one [--old]: {verdict: skipped, exits: ''}
    case one [--format=text]: {verdict: pass, exits: '0'}
    case one [--format=json]: {verdict: fail, exits: '0', json: fail}
  junit:
    options.linux-x64.host: {'one [--strict]': failure crash, 'one [--format=json]': failure json}
native-smoke explore --option=--quiet --keep-temp:
  exit: 0
  result:
    verdict: warn
    command: explore
    release: v1.2.3
    file linux-x64: {format: warn}
    case one: {verdict: pass, exits: '0'}
    case one [--quiet]: {verdict: pass, exits: '0'}
  junit: {}
native-smoke explore --option=--quiet --option=--strict --budget 1:
  exit: 0
  result:
    verdict: warn
    command: explore
    release: v1.2.3
    file linux-x64: {format: warn}
    case one: {verdict: pass, exits: '0'}
    case one [--quiet]: {verdict: pass, exits: '0'}
    run: {budget: warn}
  junit: {}
native-smoke explore --option='--format*' --variants: {exit: 1}
native-smoke explore --option=--strict --save: {exit: 1, cases: 2}
'native-smoke run  # with the saved case': {exit: 1}
'native-smoke explore  # with [explore]':
  exit: 1
  result:
    verdict: fail
    command: explore
    release: v1.2.3
    file linux-x64: {format: warn}
    case one: {verdict: pass, exits: '0'}
    case one [--level 9]: {verdict: fail, exits: '101', crash: fail}
    case one [--quiet]: {verdict: pass, exits: '0'}
    case one [--old]: {verdict: skipped, exits: ''}
    case one [--format=text]: {verdict: pass, exits: '0'}
  junit:
    table.linux-x64.host: {'one [--level 9]': failure crash}
'native-smoke explore  # no option': {exit: 3}
