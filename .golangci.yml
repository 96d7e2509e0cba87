version: "2"

run:
  allow-parallel-runners: true
  build-tags: [clients, services, disable_grpc_modules]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: none
  enable: [depguard, errcheck, errorlint, govet, ineffassign, revive, staticcheck, unused]
  settings:
    depguard:
      # The layers, top first: a rule names the packages below its layer, which may not import it.
      # Test files may import anything.
      rules:
        cli:
          files: ["!$test", "**/internal/{node,api,db,backup,ingest,exec,plan,auth,catalog,store/replicate,store/shard,store/index,store/segment,store/dead,store/patch,store/symtab,expr,function,text,geography,syntax,cluster,provision,wal,bucket,meta,outbound,memory,cpu,disk,vector,value,kernel,fault}/**"]
          deny:
            - {pkg: github.com/basalt-db/basalt/internal/cli, desc: imports point down the layers}
        node:
          files: ["!$test", "**/internal/{api,db,backup,ingest,exec,plan,auth,catalog,store/replicate,store/shard,store/index,store/segment,store/dead,store/patch,store/symtab,expr,function,text,geography,syntax,cluster,provision,wal,bucket,meta,outbound,memory,cpu,disk,vector,value,kernel,fault}/**"]
          deny:
            - {pkg: github.com/basalt-db/basalt/internal/node, desc: imports point down the layers}
        api:
          files: ["!$test", "**/internal/{db,backup,ingest,exec,plan,auth,catalog,store/replicate,store/shard,store/index,store/segment,store/dead,store/patch,store/symtab,expr,function,text,geography,syntax,cluster,provision,wal,bucket,meta,outbound,memory,cpu,disk,vector,value,kernel,fault}/**"]
          deny:
            - {pkg: github.com/basalt-db/basalt/internal/api, desc: imports point down the layers}
        db:
          files: ["!$test", "**/internal/{backup,ingest,exec,plan,auth,catalog,store/replicate,store/shard,store/index,store/segment,store/dead,store/patch,store/symtab,expr,function,text,geography,syntax,cluster,provision,wal,bucket,meta,outbound,memory,cpu,disk,vector,value,kernel,fault}/**"]
          deny:
            - {pkg: github.com/basalt-db/basalt/internal/db, desc: imports point down the layers}
        backup:
          files: ["!$test", "**/internal/{ingest,exec,plan,auth,catalog,store/replicate,store/shard,store/index,store/segment,store/dead,store/patch,store/symtab,expr,function,text,geography,syntax,cluster,provision,wal,bucket,meta,outbound,memory,cpu,disk,vector,value,kernel,fault}/**"]
          deny:
            - {pkg: github.com/basalt-db/basalt/internal/backup, desc: imports point down the layers}
        ingest:
          files: ["!$test", "**/internal/{exec,plan,auth,catalog,store/replicate,store/shard,store/index,store/segment,store/dead,store/patch,store/symtab,expr,function,text,geography,syntax,cluster,provision,wal,bucket,meta,outbound,memory,cpu,disk,vector,value,kernel,fault}/**"]
          deny:
            - {pkg: github.com/basalt-db/basalt/internal/ingest, desc: imports point down the layers}
        exec:
          files: ["!$test", "**/internal/{plan,auth,catalog,store/replicate,store/shard,store/index,store/segment,store/dead,store/patch,store/symtab,expr,function,text,geography,syntax,cluster,provision,wal,bucket,meta,outbound,memory,cpu,disk,vector,value,kernel,fault}/**"]
          deny:
            - {pkg: github.com/basalt-db/basalt/internal/exec, desc: imports point down the layers}
        plan:
          files: ["!$test", "**/internal/{auth,catalog,store/replicate,store/shard,store/index,store/segment,store/dead,store/patch,store/symtab,expr,function,text,geography,syntax,cluster,provision,wal,bucket,meta,outbound,memory,cpu,disk,vector,value,kernel,fault}/**"]
          deny:
            - {pkg: github.com/basalt-db/basalt/internal/plan, desc: imports point down the layers}
        catalog:
          files: ["!$test", "**/internal/{store/replicate,store/shard,store/index,store/segment,store/dead,store/patch,store/symtab,expr,function,text,geography,syntax,cluster,provision,wal,bucket,meta,outbound,memory,cpu,disk,vector,value,kernel,fault}/**"]
          deny:
            - {pkg: github.com/basalt-db/basalt/internal/auth, desc: imports point down the layers}
            - {pkg: github.com/basalt-db/basalt/internal/catalog, desc: imports point down the layers}
        replicate:
          files: ["!$test", "**/internal/{store/shard,store/index,store/segment,store/dead,store/patch,store/symtab,expr,function,text,geography,syntax,cluster,provision,wal,bucket,meta,outbound,memory,cpu,disk,vector,value,kernel,fault}/**"]
          deny:
            - {pkg: github.com/basalt-db/basalt/internal/store/replicate, desc: imports point down the layers}
        shard:
          files: ["!$test", "**/internal/{store/index,store/segment,store/dead,store/patch,store/symtab,expr,function,text,geography,syntax,cluster,provision,wal,bucket,meta,outbound,memory,cpu,disk,vector,value,kernel,fault}/**"]
          deny:
            - {pkg: github.com/basalt-db/basalt/internal/store/shard, desc: imports point down the layers}
        index:
          files: ["!$test", "**/internal/{store/segment,store/dead,store/patch,store/symtab,expr,function,text,geography,syntax,cluster,provision,wal,bucket,meta,outbound,memory,cpu,disk,vector,value,kernel,fault}/**"]
          deny:
            - {pkg: github.com/basalt-db/basalt/internal/store/index, desc: imports point down the layers}
        segment:
          files: ["!$test", "**/internal/{store/dead,store/patch,store/symtab,expr,function,text,geography,syntax,cluster,provision,wal,bucket,meta,outbound,memory,cpu,disk,vector,value,kernel,fault}/**"]
          deny:
            - {pkg: github.com/basalt-db/basalt/internal/store/segment, desc: imports point down the layers}
        store-parts:
          files: ["!$test", "**/internal/{expr,function,text,geography,syntax,cluster,provision,wal,bucket,meta,outbound,memory,cpu,disk,vector,value,kernel,fault}/**"]
          deny:
            - {pkg: github.com/basalt-db/basalt/internal/store/dead, desc: imports point down the layers}
            - {pkg: github.com/basalt-db/basalt/internal/store/patch, desc: imports point down the layers}
            - {pkg: github.com/basalt-db/basalt/internal/store/symtab, desc: imports point down the layers}
        expr:
          files: ["!$test", "**/internal/{function,text,geography,syntax,cluster,provision,wal,bucket,meta,outbound,memory,cpu,disk,vector,value,kernel,fault}/**"]
          deny:
            - {pkg: github.com/basalt-db/basalt/internal/expr, desc: imports point down the layers}
        function:
          files: ["!$test", "**/internal/{text,geography,syntax,cluster,provision,wal,bucket,meta,outbound,memory,cpu,disk,vector,value,kernel,fault}/**"]
          deny:
            - {pkg: github.com/basalt-db/basalt/internal/function, desc: imports point down the layers}
        analysis:
          files: ["!$test", "**/internal/{syntax,cluster,provision,wal,bucket,meta,outbound,memory,cpu,disk,vector,value,kernel,fault}/**"]
          deny:
            - {pkg: github.com/basalt-db/basalt/internal/text, desc: imports point down the layers}
            - {pkg: github.com/basalt-db/basalt/internal/geography, desc: imports point down the layers}
        syntax:
          files: ["!$test", "**/internal/{cluster,provision,wal,bucket,meta,outbound,memory,cpu,disk,vector,value,kernel,fault}/**"]
          deny:
            - {pkg: github.com/basalt-db/basalt/internal/syntax, desc: imports point down the layers}
        cluster:
          files: ["!$test", "**/internal/{wal,bucket,meta,outbound,memory,cpu,disk,vector,value,kernel,fault}/**"]
          deny:
            - {pkg: github.com/basalt-db/basalt/internal/cluster, desc: imports point down the layers}
            - {pkg: github.com/basalt-db/basalt/internal/provision, desc: imports point down the layers}
        seams:
          files: ["!$test", "**/internal/{memory,cpu,disk,vector,value,kernel,fault}/**"]
          deny:
            - {pkg: github.com/basalt-db/basalt/internal/wal, desc: imports point down the layers}
            - {pkg: github.com/basalt-db/basalt/internal/bucket, desc: imports point down the layers}
            - {pkg: github.com/basalt-db/basalt/internal/meta, desc: imports point down the layers}
            - {pkg: github.com/basalt-db/basalt/internal/outbound, desc: imports point down the layers}
        machine:
          files: ["!$test", "**/internal/{vector,value,kernel,fault}/**"]
          deny:
            - {pkg: github.com/basalt-db/basalt/internal/memory, desc: imports point down the layers}
            - {pkg: github.com/basalt-db/basalt/internal/cpu, desc: imports point down the layers}
            - {pkg: github.com/basalt-db/basalt/internal/disk, desc: imports point down the layers}
        vector:
          files: ["!$test", "**/internal/{value,kernel,fault}/**"]
          deny:
            - {pkg: github.com/basalt-db/basalt/internal/vector, desc: imports point down the layers}
        value:
          files: ["!$test", "**/internal/{kernel,fault}/**"]
          deny:
            - {pkg: github.com/basalt-db/basalt/internal/value, desc: imports point down the layers}
        kernel:
          files: ["!$test", "**/internal/{fault}/**"]
          deny:
            - {pkg: github.com/basalt-db/basalt/internal/kernel, desc: imports point down the layers}
