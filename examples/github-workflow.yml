# For .github/workflows/provision.yml in the inventory's repository. docs/teams.md explains it.
name: provision
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read

jobs:
  # Has no secret and reaches no host, so it is safe for anybody's pull request.
  diff:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with: {fetch-depth: 2}
      - name: Install
        run: pipx install "$PROVISION_SOURCE"
        env:
          PROVISION_SOURCE: ${{ vars.PROVISION_SOURCE }}  # A git URL that names a release.
      - name: Compare with the main branch
        shell: bash
        run: provision diff HEAD^1 --detail | sed 's/^/    /' | tee -a "$GITHUB_STEP_SUMMARY"

  # An inventory can name commands, so give this environment required reviewers.
  plan:
    needs: diff
    runs-on: [self-hosted, hadoop-admin]
    environment: hadoop-plan
    steps:
      - uses: actions/checkout@v4
      - name: Plan
        shell: bash
        run: provision plan | sed 's/^/    /' | tee -a "$GITHUB_STEP_SUMMARY"
        env:
          PROVISION_PASSPHRASE: ${{ secrets.PROVISION_PASSPHRASE }}

  # Limit this environment to the main branch. The merge is the consent.
  apply:
    if: github.event_name == 'push'
    runs-on: [self-hosted, hadoop-admin]
    environment: hadoop
    concurrency: {group: provision-apply, cancel-in-progress: false}
    steps:
      - uses: actions/checkout@v4
      - name: Apply
        run: provision apply --yes
        env:
          PROVISION_PASSPHRASE: ${{ secrets.PROVISION_PASSPHRASE }}
