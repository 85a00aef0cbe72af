# The tickets below are synthetic: a seeded generator made them, and gave one in twenty a random team.
# The `offline` model needs no key. It is a keyword-rule learner, not a language model.
apiVersion: hyperagents.dev/v1alpha1
kind: EvolutionRun
metadata:
  name: quickstart
spec:
  generations: 8
  parallelism: 2
  preflight: Strict
  models:
    meta:
      name: offline
    task:
      name: offline
  domains:
  - name: tickets
    type: labels
    data:
      configMap:
        name: quickstart-tickets
        key: tickets.csv
    options:
      inputs:
      - text
      label: team
      showLabels: true
  verdict:
    controls:
    - type: FewShot
    - type: Vote
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: quickstart-tickets
data:
  tickets.csv: |
    text,team
    Hello. My discount is overdue for a look. Please call me.,billing
    Quick question. My tracking is overdue for a look.,shipping
    Good morning. Can you check the passkey? Please call me.,accounts
    Quick question. Something is wrong with my speaker. It is urgent.,hardware
    Sorry to write again. Something is wrong with my receipt. Thanks.,billing
    Good morning. I need help with the pallet.,shipping
    I need help with the password. Thanks.,accounts
    My battery is overdue for a look.,hardware
    Quick question. I need help with the refund. Thanks.,billing
    Good morning. Can you check the courier?,shipping
    Sorry to write again. I need help with the passkey. Thanks.,accounts
    I need help with the battery. Please call me.,hardware
    Can you check the payment? Please call me.,billing
    My delivery is overdue for a look. It is urgent.,shipping
    Hello. Can you check the login? Please call me.,accounts
    Good morning. Something is wrong with my screen. Thanks.,hardware
    Quick question. My payment is overdue for a look. It is urgent.,billing
    Quick question. My pallet is overdue for a look.,shipping
    Quick question. I need help with the password. Thanks.,accounts
    Good morning. I need help with the screen. Thanks.,hardware
    Quick question. Something is wrong with my refund. It is urgent.,billing
    Good morning. Something is wrong with my parcel. It is urgent.,billing
    Good morning. Something is wrong with my password. Thanks.,accounts
    Hello. I need help with the battery. Thanks.,hardware
    Sorry to write again. Can you check the invoice? It is urgent.,billing
    Something is wrong with my parcel.,shipping
    Good morning. I need help with the password. Thanks.,accounts
    Good morning. I need help with the charger. Thanks.,hardware
    Hello. Something is wrong with my payment.,billing
    I need help with the tracking. It is urgent.,shipping
    Good morning. Can you check the password? It is urgent.,accounts
    I need help with the battery.,hardware
    Sorry to write again. Something is wrong with my discount. Please call me.,billing
    Good morning. My delivery is overdue for a look. Thanks.,shipping
    Hello. Something is wrong with my username. Please call me.,accounts
    My keyboard is overdue for a look. Please call me.,hardware
    Sorry to write again. Can you check the receipt?,billing
    Something is wrong with my parcel. It is urgent.,shipping
    Good morning. Can you check the login?,accounts
    Sorry to write again. My battery is overdue for a look.,hardware
    Sorry to write again. Something is wrong with my refund. Thanks.,billing
    Can you check the tracking?,shipping
    Sorry to write again. Something is wrong with my password. Please call me.,accounts
    Sorry to write again. My battery is overdue for a look. It is urgent.,hardware
    Hello. Something is wrong with my refund.,billing
    Hello. My delivery is overdue for a look. It is urgent.,billing
    Hello. Something is wrong with my login. It is urgent.,accounts
    Hello. I need help with the screen.,hardware
    Hello. My invoice is overdue for a look. Please call me.,billing
    Good morning. Something is wrong with my delivery. Please call me.,shipping
    Hello. Can you check the username? Thanks.,accounts
    I need help with the keyboard. Thanks.,hardware
    Sorry to write again. My discount is overdue for a look. Please call me.,billing
    Sorry to write again. Can you check the courier? Please call me.,shipping
    Quick question. I need help with the username. Please call me.,accounts
    Hello. I need help with the speaker. Thanks.,hardware
    Quick question. Can you check the payment? Please call me.,billing
    Hello. Can you check the delivery?,shipping
    Good morning. Something is wrong with my username. Thanks.,accounts
    Sorry to write again. I need help with the keyboard. Thanks.,hardware
    Quick question. My discount is overdue for a look. Please call me.,billing
    Sorry to write again. Something is wrong with my tracking. Thanks.,shipping
    Can you check the login?,accounts
    Hello. Something is wrong with my battery. It is urgent.,hardware
    Hello. Something is wrong with my discount. Thanks.,billing
    Sorry to write again. I need help with the tracking. It is urgent.,shipping
    Quick question. I need help with the login. It is urgent.,accounts
    Hello. My screen is overdue for a look.,hardware
    Good morning. Can you check the invoice? It is urgent.,billing
    Quick question. My tracking is overdue for a look. It is urgent.,shipping
    My login is overdue for a look.,accounts
    Sorry to write again. My speaker is overdue for a look. Please call me.,hardware
    My refund is overdue for a look. It is urgent.,accounts
    I need help with the parcel. It is urgent.,shipping
    Can you check the profile? Please call me.,accounts
    Hello. My battery is overdue for a look. Thanks.,hardware
    Quick question. Can you check the invoice? Thanks.,billing
    Good morning. My delivery is overdue for a look. It is urgent.,shipping
    My username is overdue for a look.,accounts
    Hello. Something is wrong with my speaker. Thanks.,hardware
    Can you check the receipt?,billing
    My tracking is overdue for a look. It is urgent.,shipping
    Good morning. Something is wrong with my password. Please call me.,accounts
    Hello. I need help with the keyboard.,hardware
    Sorry to write again. I need help with the discount.,billing
    Quick question. Can you check the courier? Please call me.,shipping
    Sorry to write again. Something is wrong with my profile. It is urgent.,accounts
    Quick question. Something is wrong with my screen.,hardware
    Hello. My discount is overdue for a look. Thanks.,billing
    Hello. Can you check the parcel? It is urgent.,shipping
    Quick question. Something is wrong with my passkey. It is urgent.,accounts
    Hello. My battery is overdue for a look.,hardware
    I need help with the invoice. Please call me.,billing
    Quick question. Can you check the tracking? Thanks.,shipping
    Sorry to write again. Can you check the password?,accounts
    Quick question. Can you check the charger? Thanks.,hardware
    Quick question. Something is wrong with my discount. Thanks.,billing
    Hello. Can you check the courier?,shipping
    Sorry to write again. Something is wrong with my login.,accounts
    Hello. Something is wrong with my charger. Thanks.,hardware
    Sorry to write again. Can you check the invoice?,billing
    Quick question. Something is wrong with my tracking. Please call me.,shipping
    Quick question. Something is wrong with my password. Thanks.,accounts
    Good morning. Can you check the battery? Please call me.,hardware
    Hello. Can you check the refund? It is urgent.,billing
    Quick question. Something is wrong with my parcel. Please call me.,shipping
    Good morning. I need help with the username. Thanks.,accounts
    Sorry to write again. I need help with the keyboard. Please call me.,hardware
    I need help with the refund. Thanks.,billing
    Sorry to write again. I need help with the courier. It is urgent.,shipping
    Can you check the username? It is urgent.,accounts
    Quick question. Can you check the keyboard?,hardware
    Hello. Can you check the payment?,billing
    Sorry to write again. Something is wrong with my courier. Please call me.,shipping
    Sorry to write again. Can you check the passkey? Please call me.,accounts
    Sorry to write again. Something is wrong with my screen. Please call me.,hardware
    Sorry to write again. Something is wrong with my discount. Thanks.,billing
    Good morning. I need help with the tracking. Please call me.,shipping
    Good morning. My password is overdue for a look. Thanks.,accounts
    Sorry to write again. Can you check the charger? It is urgent.,hardware
    Good morning. My refund is overdue for a look.,billing
    Sorry to write again. Can you check the delivery? Thanks.,shipping
    Hello. Can you check the username?,accounts
    Quick question. Something is wrong with my screen. Thanks.,hardware
    I need help with the payment. It is urgent.,billing
    Sorry to write again. My parcel is overdue for a look. It is urgent.,shipping
    Hello. My username is overdue for a look. Thanks.,accounts
    Quick question. Something is wrong with my battery.,hardware
    Hello. Can you check the payment? Thanks.,billing
    I need help with the delivery. Please call me.,shipping
    Hello. Can you check the login?,accounts
    Good morning. I need help with the speaker. It is urgent.,hardware
    Sorry to write again. My payment is overdue for a look. Please call me.,billing
    Good morning. I need help with the pallet. It is urgent.,shipping
    Sorry to write again. Something is wrong with my profile.,accounts
    Sorry to write again. I need help with the keyboard.,hardware
    Quick question. My payment is overdue for a look.,billing
    Quick question. Something is wrong with my tracking. It is urgent.,shipping
    Good morning. Something is wrong with my passkey. Thanks.,accounts
    My battery is overdue for a look. Thanks.,hardware
    Hello. Something is wrong with my discount. Please call me.,billing
    Good morning. I need help with the delivery. It is urgent.,shipping
    Hello. I need help with the login.,accounts
    Good morning. I need help with the charger. Please call me.,hardware
    Sorry to write again. My refund is overdue for a look. It is urgent.,billing
    Sorry to write again. My tracking is overdue for a look.,shipping
    Good morning. Can you check the profile? Thanks.,accounts
    Hello. Something is wrong with my screen. It is urgent.,hardware
    Can you check the refund? Please call me.,billing
    Sorry to write again. I need help with the delivery.,shipping
    Sorry to write again. My passkey is overdue for a look.,accounts
    Quick question. My screen is overdue for a look. Please call me.,billing
    Hello. Can you check the receipt? Please call me.,billing
    Sorry to write again. Can you check the parcel? It is urgent.,shipping
    Good morning. My passkey is overdue for a look.,accounts
    Hello. Something is wrong with my speaker. Please call me.,hardware
    Quick question. My receipt is overdue for a look. Thanks.,billing
    Hello. Can you check the delivery? It is urgent.,shipping
    Good morning. I need help with the login. Please call me.,accounts
    I need help with the keyboard.,hardware
    Hello. I need help with the refund. Please call me.,billing
    Sorry to write again. Something is wrong with my parcel.,shipping
    Good morning. Can you check the profile?,accounts
    Sorry to write again. My speaker is overdue for a look. Thanks.,hardware
    Good morning. Can you check the discount? It is urgent.,billing
    Quick question. I need help with the delivery.,shipping
    I need help with the passkey. It is urgent.,accounts
    My speaker is overdue for a look.,hardware
    Good morning. I need help with the receipt. Thanks.,billing
    Sorry to write again. Something is wrong with my courier. It is urgent.,shipping
    Something is wrong with my passkey.,accounts
    Quick question. Something is wrong with my charger. Thanks.,hardware
    I need help with the refund. Please call me.,billing
    Can you check the parcel? Please call me.,shipping
    Sorry to write again. Can you check the username? Please call me.,accounts
    Can you check the battery? Please call me.,hardware
    Sorry to write again. Something is wrong with my refund. It is urgent.,billing
    Good morning. Something is wrong with my courier.,shipping
    Good morning. Can you check the login? It is urgent.,accounts
    I need help with the speaker. It is urgent.,hardware
