# The programs that Cordon knows as data. "programs" in a policy file has the same
# format, and adds to this: see docs/reference/programs.md.
#
# A command such as "server delete" or "db:drop" is read by its words, so it needs no pattern.
programs:
  # Clouds, clusters and hosted services.
  ? aws gcloud gsutil az azcopy kubectl oc helm terraform tofu pulumi doctl heroku fly flyctl vercel netlify wrangler
    rclone s3cmd vault op firebase supabase bq cdk sam serverless sls eksctl railway terragrunt hcloud turso
  : kind: cloud
    valued: [--profile, --region, --output, --query, --endpoint-url, --project, --zone, --format, -n, --namespace, --context, --server,
      -o, -l, --filename, --file, --body, --name, -g, --resource-group, --bucket, --acl, --member, --role, --user-name,
      --policy-arn, -a, --app, --exclude, --include, --kubeconfig, --set]
  aws gcloud az azcopy kubectl oc helm rclone s3cmd wrangler supabase eksctl: {previews: --dry-run|--dryrun}
  gcloud fly flyctl: {valued: [--command, -C]}
  kubectl oc helm az eksctl: {valued: [-f, --for]} # elsewhere -f forces
  aws: {mirrors: s3 sync --delete, destroys: [sqs purge-queue, kms schedule-key-deletion, ec2 deregister-image]}
  gcloud: {mirrors: storage rsync --delete-unmatched-destination-objects, destroys: [sql backups restore, sql import bak]}
  gsutil: {mirrors: rsync -d, previews: rsync -n}
  az:
    keeps: storage blob sync --delete-destination=false
    destroys: [storage blob sync, deployment group create --mode=Complete|--mode=complete]
    previews: --what-if
  azcopy: {mirrors: sync --delete-destination, destroys: remove}
  rclone: {mirrors: sync, destroys: deletefile|cleanup, previews: -n}
  s3cmd: {mirrors: sync --delete-removed, destroys: del, previews: -n}
  kubectl oc:
    keeps: delete pod|pods|po|job|jobs|pod/*|pods/*|po/*|job/*|jobs/*
    destroys: [delete pod|pods|po|job|jobs --all, apply --prune, replace --force]
  helm: {destroys: del|un, keeps: repo}
  terraform tofu terragrunt:
    destroys: [apply -destroy|--destroy, run-all|run apply -destroy|--destroy, apply -replace, state push -force]
    previews: [plan, run-all|run plan, state rm -dry-run, -help]
  pulumi: {destroys: down|dn, previews: [preview, --preview-only]}
  heroku: {destroys: pg:reset|pg:backups:restore|pg:copy|addons:remove}
  vercel serverless sls: {destroys: remove}
  railway: {destroys: down}
  firebase: {destroys: database:remove}
  supabase: {destroys: db reset --linked|--db-url}
  bq: {destroys: [load|query --replace], previews: --dry_run}
  wrangler: {destroys: d1 time-travel restore}
  sst: {destroys: remove}
  helmfile skaffold: {destroys: delete}
  flux: {destroys: uninstall, previews: --dry-run}
  nomad: {destroys: [stop -purge, job stop -purge]}
  rbd rados: {destroys: rm|remove|rmpool}
  azd: {destroys: down}
  kubeadm: {destroys: reset, previews: --dry-run}

  # Storage, backups and mirrors.
  mc mcli: {mirrors: mirror --remove, destroys: rm|rb, previews: --dry-run|--fake, keeps: alias}
  s5cmd: {mirrors: sync --delete, destroys: rm|rb, previews: --dry-run}
  b2: {mirrors: sync --delete, destroys: rm, previews: --dry-run|--dryRun}
  hdfs hadoop: {destroys: [dfs|fs -rm|-rmr -skipTrash, namenode -format]}
  zfs zpool: {kind: plain, destroys: destroy|rollback|labelclear, previews: -n}
  btrfs: {destroys: subvolume|subvol|sub delete|del}
  restic borg: {kind: plain, valued: [-r, --repo, -p, --password-file, -o], destroys: delete|forget|prune, previews: -n|--dry-run}
  lvremove vgremove pvremove: {destroys: "*", previews: -t|--test}
  cryptsetup: {destroys: luksformat|erase|lukserase}
  tmutil: {destroys: delete*}
  virsh: {kind: plain, destroys: [undefine --remove-all-storage, vol-delete|vol-wipe|pool-delete]}
  etcdctl: {kind: plain, valued: --endpoints, destroys: del --prefix|--from-key}
  rabbitmqctl: {destroys: reset|force_reset|purge_queue}

  # Containers. What they run is followed in Go.
  docker podman nerdctl finch:
    destroys: [volume rm|remove|prune, system prune --volumes, system reset, stack rm|remove|down]

  # Clients of databases.
  ? psql pg_dump pg_restore mysql mariadb mysqldump mariadb-dump clickhouse-client clickhouse mongo mongosh redis-cli valkey-cli keydb-cli
  : kind: database
    valued: [-h, --host, -U, -u, --user, --username, -d, --dbname, -D, -P, --port, --command, --execute, --eval, -f, --file, -n]
  # After -p, MySQL's clients take a password in the same word, and most others a value in the next.
  psql pg_dump pg_restore mongo mongosh: {valued: -p}
  psql: {valued: -c}
  mysql mariadb: {valued: -e}
  redis-cli valkey-cli keydb-cli: {valued: [-p, -a, --pass, -s, --pattern]}
  pg_restore: {destroys: -c|--clean, previews: -l|--list|-f|--file}
  dropdb: {kind: database, valued: [-h, --host, -p, --port, -U, --username, --maintenance-db], destroys: "*"}
  mysqladmin mariadb-admin: {kind: database, valued: [-h, --host, -u, --user, -P, --port, -S, --socket], destroys: drop}
  mysqlimport mariadb-import: {destroys: -d|--delete}
  mongorestore mongoimport: {kind: database, valued: [-h, --host], destroys: --drop, previews: --dryRun}
  myloader: {destroys: -o|--overwrite-tables}
  pg_dropcluster pg_resetwal: {destroys: "*", previews: -n|--dry-run}
  pgbackrest: {destroys: [stanza-delete, restore --delta|--force]}
  neo4j-admin: {destroys: --overwrite-destination}
  nodetool: {destroys: truncate*|clearsnapshot}
  ? sqlcmd osql isql tsql mssql-cli sqlplus cqlsh cypher-shell pgcli mycli usql mysqlsh snowsql trino presto beeline hive
    spark-sql impala-shell vsql ysqlsh db2
  : kind: database

  # Migration tools. Going back one step is everyday work; going back to the start is not.
  ? alembic prisma knex sequelize sequelize-cli typeorm typeorm-ts-node-commonjs typeorm-ts-node-esm mikro-orm drizzle-kit db-migrate
    flyway liquibase goose dbmate atlas sqitch diesel sqlx sea-orm-cli phinx yoyo aerich dotnet-ef
  : kind: migrations
  alembic: {destroys: downgrade base|*@base, previews: --sql}
  flask: {kind: migrations, destroys: db downgrade base, previews: --sql}
  manage.py django-admin django-admin.py django:
    kind: migrations
    destroys: [flush|reset_db|reset_schema, migrate * zero]
    previews: migrate --plan|--fake|--check
  prisma: {destroys: db push --accept-data-loss|--force-reset}
  drizzle-kit: {destroys: push* --force, keeps: drop}
  knex: {destroys: migrate:rollback --all}
  sequelize sequelize-cli: {destroys: db:migrate:undo:all|db:seed:undo:all}
  mikro-orm: {destroys: migration:down --to=0, previews: -d|--dump}
  db-migrate: {destroys: reset}
  rails rake:
    kind: migrations
    destroys: [db:schema:load|db:structure:load|db:truncate_all|db:seed:replant, db:migrate version=0]
    previews: -n|--dry-run|-T|--tasks|-D|--describe
  artisan: {kind: migrations, previews: migrate|migrate:reset|migrate:rollback --pretend}
  console:
    destroys: [doctrine:fixtures:load|d:f:l|d:d:d|d:s:d, doctrine:migrations:migrate|d:m:m first|0]
    keeps: doctrine:fixtures:load|d:f:l --append
    previews: --dump-sql|--dry-run
  ace: {kind: migrations, destroys: migration:rollback --batch=0}
  mix: {kind: migrations, destroys: [ecto.rollback --all, ecto.rollback --to=0]}
  flyway: {destroys: clean}
  liquibase: {destroys: drop-all|dropall}
  goose: {destroys: [reset, "* * reset", down-to 0, "* * down-to 0"]}
  migrate: {kind: migrations, destroys: drop|down, keeps: down 1|2|3}
  dbmate: {destroys: drop}
  atlas: {destroys: [schema clean, cluster*|project*|deployment* delete], previews: --dry-run}
  sqitch: {destroys: revert|rebase, keeps: "revert|rebase @head^|@head~1|@head^1"}
  diesel: {destroys: migration revert|redo --all|-a}
  sqlx: {destroys: migrate revert --target-version=0, previews: --dry-run}
  phinx: {destroys: rollback -t=0|--target=0, previews: --dry-run}
  yoyo: {destroys: rollback --all|-a}
  dotnet-ef: {destroys: database update 0, keeps: migrations remove, previews: database drop --dry-run}
  yii: {kind: migrations, destroys: [migrate/fresh, migrate/down|migrate/redo all]}
  sequel: {kind: migrations, destroys: -M=0}
  soda buffalo: {kind: migrations, destroys: [drop|reset, pop drop|reset]}
  hasura: {destroys: migrate apply --down=all, previews: --dry-run}
  wp: {destroys: [db clean, site empty]}
  drush: {destroys: sql-drop|sql:drop|site-install|site:install|si}
  make gmake: {previews: -n|--dry-run|--just-print|--recon}
  gradle gradlew: {kind: plain, previews: -m|--dry-run}
  just task: {kind: plain, previews: -n|--dry-run|--dry}

  # What these delete is on this machine, and can be had again.
  ? kind minikube k3d colima molecule kitchen tilt act asdf mise pyenv rbenv nvm fnm rustup sdk ollama ccache sccache bazel
    ip tc brctl nmcli xcrun simctl avdmanager adb defaults jj hg svn dvc pre-commit grype trivy code snap flatpak nix-env
  : kind: plain
  hg: {destroys: [purge, revert --all|-a --no-backup|-C, update|up --clean|-C]}
  svn: {destroys: revert -R|--recursive|--depth=infinity}
  dvc: {destroys: [destroy, gc --cloud|-c], previews: --dry}

  # To these a URL is a setting, and a protected file is input.
  ? cc gcc g++ clang clang++ rustc javac tsc meson hugo shellcheck yamllint hadolint actionlint jsonlint markdownlint mypy
    flake8 pylint
  : kind: compiler
    valued: -o

  ngrok cloudflared localtunnel: {kind: tunnel}
