# Named data sets: for each file, its place in the data folder, a pinned address and a SHA-256.
FB15k-237:
  FB15k-237.zip:
    - https://raw.githubusercontent.com/MIRALab-USTC/GCN4KGC/6821ca631c29f58f9f2af37ec931a993d2f56166/datasets/FB15k-237.zip
    - 35d87c3791eb1c34b56efb009d19e35d7d8e7d83ea83b44a174473d067f82dbb
  entity2text.txt:
    - https://raw.githubusercontent.com/yao8839836/kg-bert/0b8f625108efcb9b43603b6840f2548ff3d3c973/data/FB15k-237/entity2text.txt
    - 16beedcfad3d32696e8b0b98cfa0f5eeb144f5142225f227a64fd9ce37447da5
  relation2text.txt:
    - https://raw.githubusercontent.com/yao8839836/kg-bert/0b8f625108efcb9b43603b6840f2548ff3d3c973/data/FB15k-237/relation2text.txt
    - 4bf7cb6ea0ac09b17ad210889f723be5e079669f6ae5d507787e1320bbaa0f72
WN18RR:
  wn18rr.zip:
    - https://raw.githubusercontent.com/MIRALab-USTC/GCN4KGC/6821ca631c29f58f9f2af37ec931a993d2f56166/datasets/wn18rr.zip
    - 143f991b5ed4de5138b5c988e508e1bcae836b8b6d8f8e30ed18f73484ddaf97
  entity2text.txt:
    - https://raw.githubusercontent.com/yao8839836/kg-bert/0b8f625108efcb9b43603b6840f2548ff3d3c973/data/WN18RR/entity2text.txt
    - 8f5c6f11753dafa879917b9bdf73d398ceb3bd4bed8d5553177e1e0f2c37521f
  relation2text.txt:
    - https://raw.githubusercontent.com/yao8839836/kg-bert/0b8f625108efcb9b43603b6840f2548ff3d3c973/data/WN18RR/relation2text.txt
    - 91b1de5585d686ed31498d50f1c4eed44ba9486dffbbcc0c28927ac884184918
CoDEx-S:
  train.txt:
    - https://raw.githubusercontent.com/tsafavi/codex/3132e426c2a6b643b70bad679905a3a6270be440/data/triples/codex-s/train.txt
    - 64f93b7f314f3936a6f65739721429db3f6a7c8f5a1e1104ec3bb544f7434f59
  valid.txt:
    - https://raw.githubusercontent.com/tsafavi/codex/3132e426c2a6b643b70bad679905a3a6270be440/data/triples/codex-s/valid.txt
    - 3831c0e57daef03c3a18cdd1a72e370b496f696c5218883d35c7d2ab8a6a772c
  test.txt:
    - https://raw.githubusercontent.com/tsafavi/codex/3132e426c2a6b643b70bad679905a3a6270be440/data/triples/codex-s/test.txt
    - 27127fcb34688c4778e88a39ef3c9b540807da846021e9d9685660ac1838aca1
FB-AUTO:
  train.txt:
    - https://raw.githubusercontent.com/ralphabb/BoxE/584c83bb42817c67df0f70c52898aacfc916af19/DatasetsMulti/FB-AUTO/train.txt
    - 8750f564c12e53c7fceabfeae6db67b86e47d42a90094b1520d4f9eb9752e5f9
  valid.txt:
    - https://raw.githubusercontent.com/ralphabb/BoxE/584c83bb42817c67df0f70c52898aacfc916af19/DatasetsMulti/FB-AUTO/valid.txt
    - 6609669a39e452b5558945e91b6abcb928d917e60f881e7b83ae9979a984f3fb
  test.txt:
    - https://raw.githubusercontent.com/ralphabb/BoxE/584c83bb42817c67df0f70c52898aacfc916af19/DatasetsMulti/FB-AUTO/test.txt
    - c205efba644b26f1a8834204b04ecf4e4b42f630111ecd0bf15827b31ee2c08d
JF17K:
  train.txt:
    - https://raw.githubusercontent.com/ServiceNow/HypE/2fecf70ecc312ded4cc3f2539e34b41436a2a5a0/data/JF17K/train.txt
    - d602fcd7a447e7e94a701b55c4887d83db52f5a6dc7b0946fc543842f453d27e
  valid.txt:
    - https://raw.githubusercontent.com/ServiceNow/HypE/2fecf70ecc312ded4cc3f2539e34b41436a2a5a0/data/JF17K/valid.txt
    - a32edb4e155653767c8b47b2f04453b08e933ce198522ef873ddbe4e2fc18fef
  test.txt:
    - https://raw.githubusercontent.com/ServiceNow/HypE/2fecf70ecc312ded4cc3f2539e34b41436a2a5a0/data/JF17K/test.txt
    - 0d3732305a7cb862a48d00870fdeae83332ab42d505983fb6eb0f931df7714dd
YAGO26K-906-onto:
  yago_ontonet_train.txt:
    - https://raw.githubusercontent.com/JunhengH/joie-kdd19/6ce57ae30fae67bf6e2f48e7e6db35dbab3e0201/data/yago/yago_ontonet_train.txt
    - 66f7b1e7af8e925cb903929b32d67d402e4a028eec089f17cfdb310207e3733c
  yago_ontonet_test.txt:
    - https://raw.githubusercontent.com/JunhengH/joie-kdd19/6ce57ae30fae67bf6e2f48e7e6db35dbab3e0201/data/yago/yago_ontonet_test.txt
    - c56423dbc2aaa0609b75666e0353f53f4c007c297772a6121e465df4e6cc0124
OAEI-persons:
  person1.ttl:
    - https://raw.githubusercontent.com/dig-team/FLORA/cd2da2db07c2918eebf1a482c889eb32aeffcd31/data/small-test/person/person1.ttl
    - 5e9562109a07c6468fad163c57fad289c20d617ed963ebb1d0fc1e545f5abc83
  person2.ttl:
    - https://raw.githubusercontent.com/dig-team/FLORA/cd2da2db07c2918eebf1a482c889eb32aeffcd31/data/small-test/person/person2.ttl
    - e57a2b91668e664124c8d5ec6c3080f519120504efc64a5c13794fe54a8951ca
  person-gold.ttl:
    - https://raw.githubusercontent.com/dig-team/FLORA/cd2da2db07c2918eebf1a482c889eb32aeffcd31/data/small-test/person/person-gold.ttl
    - d2e5182fe50a2376f427d0d7c09db2ca0fab1a8562c999d7200464a01dbda042
DOREMUS-HT:
  source.nt:
    - https://raw.githubusercontent.com/dace-dl-anr/Create_Input_Data_to_EA_Models/ac9088c23caf642172b4cab724edcfea3679d7cb/i-Align/raw_files/source.nt
    - 15a3454a9ba7f3da93f2f0b7a3f3176778a19596378d5d3989d9082106e715a4
  target.nt:
    - https://raw.githubusercontent.com/dace-dl-anr/Create_Input_Data_to_EA_Models/ac9088c23caf642172b4cab724edcfea3679d7cb/i-Align/raw_files/target.nt
    - cfb29b54bf171229083b810369c211264b8c8de349b61131a98c5894645cd474
  refDHT.rdf:
    - https://raw.githubusercontent.com/dace-dl-anr/Create_Input_Data_to_EA_Models/ac9088c23caf642172b4cab724edcfea3679d7cb/i-Align/raw_files/refDHT.rdf
    - b5eee93faeedfc4eac540091d65657539b476cc99fad146043f570edf80b8ed2
OpenEA-D_Y_15K_V1:
  rel_triples_1:
    - https://raw.githubusercontent.com/fanourakis/experimental-review-EA/792329971d58e72390168ee5bbcca59173f1ee7d/Openea/datasets/D_Y_15K_V1/rel_triples_1
    - 9e50a58da68e4a9886e8c0ff7ad7e279b104dc7d87d2e66c3b294993ca5d2283
  rel_triples_2:
    - https://raw.githubusercontent.com/fanourakis/experimental-review-EA/792329971d58e72390168ee5bbcca59173f1ee7d/Openea/datasets/D_Y_15K_V1/rel_triples_2
    - a016635bd18635f47fa2fbd7af1b77e3b8eba80c32e818ea5a9b866d330fa044
  ent_links:
    - https://raw.githubusercontent.com/fanourakis/experimental-review-EA/792329971d58e72390168ee5bbcca59173f1ee7d/Openea/datasets/D_Y_15K_V1/ent_links
    - b9fc4af75a756e8b1e1bb4e66f506374675b5425d0495874c43bf708022fddb6
  721_5fold/1/train_links:
    - https://raw.githubusercontent.com/fanourakis/experimental-review-EA/792329971d58e72390168ee5bbcca59173f1ee7d/Openea/datasets/D_Y_15K_V1/721_5fold/1/train_links
    - 73142fdbd020329c8886b086f385e6755572c241f91fc6217e0f59b6ffd9621d
  721_5fold/1/valid_links:
    - https://raw.githubusercontent.com/fanourakis/experimental-review-EA/792329971d58e72390168ee5bbcca59173f1ee7d/Openea/datasets/D_Y_15K_V1/721_5fold/1/valid_links
    - c81f8f1752acc8c99a8b3a96dd243aabddd41f91d67c5107b0720682a7735661
  721_5fold/1/test_links:
    - https://raw.githubusercontent.com/fanourakis/experimental-review-EA/792329971d58e72390168ee5bbcca59173f1ee7d/Openea/datasets/D_Y_15K_V1/721_5fold/1/test_links
    - caecbd1d0194c5c119f1e5cc0e584daddab44a2689db822f0c5a3824134c03a4
SRPRS-DBP-WD-15K-V1:
  triples_1:
    - https://raw.githubusercontent.com/DexterZeng/CEA/dfdc53e2c4073fbcb9d23bad3dde7a798fe0d81a/data/dbp_wd_15k_V1/triples_1
    - 197e06d420e7cc3c372f4e9630fa6366ea16da39616220dc554c7228769196d7
  triples_2:
    - https://raw.githubusercontent.com/DexterZeng/CEA/dfdc53e2c4073fbcb9d23bad3dde7a798fe0d81a/data/dbp_wd_15k_V1/triples_2
    - f1170ebbfcf472a00f9dcea9112f646a1a3633df3d7a7ae07c6c39d5a80c28d2
  ent_ids_1:
    - https://raw.githubusercontent.com/DexterZeng/CEA/dfdc53e2c4073fbcb9d23bad3dde7a798fe0d81a/data/dbp_wd_15k_V1/ent_ids_1
    - 7aed172d0fe5ec957e7866be087aea66aa181612e8acc1ebc7df9a922d0d0e37
  ent_ids_2_old:
    - https://raw.githubusercontent.com/DexterZeng/CEA/dfdc53e2c4073fbcb9d23bad3dde7a798fe0d81a/data/dbp_wd_15k_V1/ent_ids_2_old
    - 224e839d8c322391bd02d825d5431c0deda8e3b8efc5abd9a3022d3ec7f20c67
  ref_ent_ids:
    - https://raw.githubusercontent.com/DexterZeng/CEA/dfdc53e2c4073fbcb9d23bad3dde7a798fe0d81a/data/dbp_wd_15k_V1/ref_ent_ids
    - ddbf451278f0dae556c8c17d48be50a493bb41698c4e04d6672553c54123232d
  sup_ent_ids:
    - https://raw.githubusercontent.com/DexterZeng/CEA/dfdc53e2c4073fbcb9d23bad3dde7a798fe0d81a/data/dbp_wd_15k_V1/sup_ent_ids
    - 39320e8328d9b49c5c287bdf8ede17fef8a5c86a696b561ee77de7f74a64cabb
fb237_v1:
  fb237_v1/train.txt:
    - https://raw.githubusercontent.com/kkteru/grail/2a3dffa719518e7e6250e355a2fb37cd932de91e/data/fb237_v1/train.txt
    - 74ef3120fe38a22e5131064d23108b88a8d339496057fa8467d80dcda8f1cec1
  fb237_v1/valid.txt:
    - https://raw.githubusercontent.com/kkteru/grail/2a3dffa719518e7e6250e355a2fb37cd932de91e/data/fb237_v1/valid.txt
    - d4c2698d7dc36c0dc39ffb3d810caeafe530d779bf9f6451fac2027f41c2ff6d
  fb237_v1_ind/train.txt:
    - https://raw.githubusercontent.com/kkteru/grail/2a3dffa719518e7e6250e355a2fb37cd932de91e/data/fb237_v1_ind/train.txt
    - 049829f7047ecf0e0bff0769efca31bc7f811f760c4ffcb20a5680f789b00c61
  fb237_v1_ind/valid.txt:
    - https://raw.githubusercontent.com/kkteru/grail/2a3dffa719518e7e6250e355a2fb37cd932de91e/data/fb237_v1_ind/valid.txt
    - ac817123c4177ef46b08a3802380a355282b99d4283c43474c9dd91c082107dd
  fb237_v1_ind/test.txt:
    - https://raw.githubusercontent.com/kkteru/grail/2a3dffa719518e7e6250e355a2fb37cd932de91e/data/fb237_v1_ind/test.txt
    - c79d39372be30a3864cfe5094b3022f38b57d88c351dbbfa2d9e7f3368ac23aa
fb237_v2:
  fb237_v2/train.txt:
    - https://raw.githubusercontent.com/kkteru/grail/2a3dffa719518e7e6250e355a2fb37cd932de91e/data/fb237_v2/train.txt
    - 542f81af46d6727979278643105ba7c236dd8b29ee5d9962e3c3fa295ab8869c
  fb237_v2/valid.txt:
    - https://raw.githubusercontent.com/kkteru/grail/2a3dffa719518e7e6250e355a2fb37cd932de91e/data/fb237_v2/valid.txt
    - 59e07dcb883b28bb35585ba95576e4ebb2a71ddbc906119abcc4c87b28198d0c
  fb237_v2_ind/train.txt:
    - https://raw.githubusercontent.com/kkteru/grail/2a3dffa719518e7e6250e355a2fb37cd932de91e/data/fb237_v2_ind/train.txt
    - 6756f8d4aa688bc1a18c1106117a7fde94e0469f223f5d00954846afce471e54
  fb237_v2_ind/valid.txt:
    - https://raw.githubusercontent.com/kkteru/grail/2a3dffa719518e7e6250e355a2fb37cd932de91e/data/fb237_v2_ind/valid.txt
    - 2c3b4430cac899b868c9dd22ece0eae830ca62c8a6c0bf8610c670bbeaf7d6d8
  fb237_v2_ind/test.txt:
    - https://raw.githubusercontent.com/kkteru/grail/2a3dffa719518e7e6250e355a2fb37cd932de91e/data/fb237_v2_ind/test.txt
    - 17c16e008cb6dfdc67ef0f375aab0a8fee2b087c7d687a72f5217b789d0c4a10
WN18RR_v1:
  WN18RR_v1/train.txt:
    - https://raw.githubusercontent.com/kkteru/grail/2a3dffa719518e7e6250e355a2fb37cd932de91e/data/WN18RR_v1/train.txt
    - 4cc72d4fdcc8206e208e1f59f3c778be5de4a68cfe76776d15245b0d2c08d396
  WN18RR_v1/valid.txt:
    - https://raw.githubusercontent.com/kkteru/grail/2a3dffa719518e7e6250e355a2fb37cd932de91e/data/WN18RR_v1/valid.txt
    - 5cebd29da8ada35ac73b6875329884cdf83943ddea454e9f70cc43b423ea479b
  WN18RR_v1_ind/train.txt:
    - https://raw.githubusercontent.com/kkteru/grail/2a3dffa719518e7e6250e355a2fb37cd932de91e/data/WN18RR_v1_ind/train.txt
    - 7d1b73c5994e9aa816b34e33ee10707656803ba6b8a0f6066cae7ddc04f87553
  WN18RR_v1_ind/valid.txt:
    - https://raw.githubusercontent.com/kkteru/grail/2a3dffa719518e7e6250e355a2fb37cd932de91e/data/WN18RR_v1_ind/valid.txt
    - cfa28b9d75dbab17ea82a9443a5bf8acb738e60267cc63f8a221b38967e1d238
  WN18RR_v1_ind/test.txt:
    - https://raw.githubusercontent.com/kkteru/grail/2a3dffa719518e7e6250e355a2fb37cd932de91e/data/WN18RR_v1_ind/test.txt
    - 6df8c00a2e0cf1a4b484ac638c081198926fcbc411ce2e12ccc79d432eead269
WN18RR_v2:
  WN18RR_v2/train.txt:
    - https://raw.githubusercontent.com/kkteru/grail/2a3dffa719518e7e6250e355a2fb37cd932de91e/data/WN18RR_v2/train.txt
    - a14a902df92e32f4aeb65761560072a007ae915308bb8a7a03c58dc1e9c2a9ad
  WN18RR_v2/valid.txt:
    - https://raw.githubusercontent.com/kkteru/grail/2a3dffa719518e7e6250e355a2fb37cd932de91e/data/WN18RR_v2/valid.txt
    - 2d3f6703d87fe1605f636736f0e848d9750b8e1593bd41101554ecbb41a1d836
  WN18RR_v2_ind/train.txt:
    - https://raw.githubusercontent.com/kkteru/grail/2a3dffa719518e7e6250e355a2fb37cd932de91e/data/WN18RR_v2_ind/train.txt
    - 8dc9bb459e6306737a083b15698ed1420ce8dc57e27f8a42ab7b90c26dfc5154
  WN18RR_v2_ind/valid.txt:
    - https://raw.githubusercontent.com/kkteru/grail/2a3dffa719518e7e6250e355a2fb37cd932de91e/data/WN18RR_v2_ind/valid.txt
    - fc32db7cb56dba0ff05bf57efd8a2279f0825dc6ae763c9d32281a9a1373c09a
  WN18RR_v2_ind/test.txt:
    - https://raw.githubusercontent.com/kkteru/grail/2a3dffa719518e7e6250e355a2fb37cd932de91e/data/WN18RR_v2_ind/test.txt
    - 3b3942ce7665f1a6667721f5eab946bde79a5929f1996c5af16e0b092a5084bb
nell_v1:
  nell_v1/train.txt:
    - https://raw.githubusercontent.com/kkteru/grail/2a3dffa719518e7e6250e355a2fb37cd932de91e/data/nell_v1/train.txt
    - d2b5d535ace4d1e3a18e69176e84a3ada1ca62fb4a647a12c4222781b91615ba
  nell_v1/valid.txt:
    - https://raw.githubusercontent.com/kkteru/grail/2a3dffa719518e7e6250e355a2fb37cd932de91e/data/nell_v1/valid.txt
    - d11d6de249ff1185e701536a7d63f0c997cf7cce2646f3d17c06ecc885835726
  nell_v1_ind/train.txt:
    - https://raw.githubusercontent.com/kkteru/grail/2a3dffa719518e7e6250e355a2fb37cd932de91e/data/nell_v1_ind/train.txt
    - b0bfb66f65d70586a26703eb022926a75c1f234d1bcdeafe2e8d387be41291ee
  nell_v1_ind/valid.txt:
    - https://raw.githubusercontent.com/kkteru/grail/2a3dffa719518e7e6250e355a2fb37cd932de91e/data/nell_v1_ind/valid.txt
    - 297c1c82c944bd76255f6ad4cc22f5ecbb23c9daac366e8991b5770ca0dfb8fc
  nell_v1_ind/test.txt:
    - https://raw.githubusercontent.com/kkteru/grail/2a3dffa719518e7e6250e355a2fb37cd932de91e/data/nell_v1_ind/test.txt
    - 66a497671114e73f450cf9e5eb79be5e5790121816228eb43e3ba3481e2bfa28
nell_v2:
  nell_v2/train.txt:
    - https://raw.githubusercontent.com/kkteru/grail/2a3dffa719518e7e6250e355a2fb37cd932de91e/data/nell_v2/train.txt
    - 850a117e29126fd2e8d9d4ddb3430ee540c7ed2999142fb0fd9d7195204ce0a1
  nell_v2/valid.txt:
    - https://raw.githubusercontent.com/kkteru/grail/2a3dffa719518e7e6250e355a2fb37cd932de91e/data/nell_v2/valid.txt
    - deb8b4c65548da49f3d8a1a171dbfa106de8b38d6747d38486ced4d324d3a600
  nell_v2_ind/train.txt:
    - https://raw.githubusercontent.com/kkteru/grail/2a3dffa719518e7e6250e355a2fb37cd932de91e/data/nell_v2_ind/train.txt
    - d92470e3e07f354e665ee9cc5c4e0fb99ff8e6414839f340607be32e7709aef4
  nell_v2_ind/valid.txt:
    - https://raw.githubusercontent.com/kkteru/grail/2a3dffa719518e7e6250e355a2fb37cd932de91e/data/nell_v2_ind/valid.txt
    - efcd59a03cb9a345f35ce7139c4817bc632143325394b474278b75568fe0808f
  nell_v2_ind/test.txt:
    - https://raw.githubusercontent.com/kkteru/grail/2a3dffa719518e7e6250e355a2fb37cd932de91e/data/nell_v2_ind/test.txt
    - b479de23638f3d86d96094b0e3a18144433841f84e1cec7af192b44839c8e1cf
Hetionet-sample:
  edges-5k.sif.gz:
    - https://raw.githubusercontent.com/dhimmel/integrate/93feba1765fbcd76fd79e22f25121f5399629148/data/edges-5k.sif.gz
    - c6bc934a764fd4c5b6f57cfcdfd4102bf306fbddc7a534fc85de6844ac102fdd
  nodes.tsv:
    - https://raw.githubusercontent.com/dhimmel/integrate/93feba1765fbcd76fd79e22f25121f5399629148/data/nodes.tsv
    - 3ad9eb86c031df8bc7d5efefa6edc93562182eb9a6a71e5129d3f18b9d42c50e
